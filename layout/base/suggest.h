/* Finds the known name nearest to a misspelt one. Set `typed`, then offer every known name. */
#pragma once

#include "layout/base/slice.h"

struct bfs_suggestion {
    struct bfs_slice typed;
    const char *nearest; /* borrowed; NULL until a name is offered */
    size_t distance;     /* edits between the two, ignoring ASCII case */
};

void bfs_suggest_offer(struct bfs_suggestion *suggestion, const char *name);
/* Whether the nearest name is near enough to be what was meant. */
bool bfs_suggest_is_close(const struct bfs_suggestion *suggestion);
