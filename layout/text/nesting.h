/* Finds where a JSON value ends by following its brackets and strings, and checks nothing else.
 *
 * A broken value must not swallow those after it. So a string ends with its line, and a brace that
 * starts a line where no value could be starts the next value. */
#pragma once

#include <stdint.h>

#include "layout/base/slice.h"

/* Zeroed is the start of a value. */
struct bfs_nesting {
    size_t objects; /* that are open */
    size_t arrays;
    bool in_string;
    bool escaped;
    bool at_line_start; /* but for an indent */
    char last_token;
};

/* Follows the next piece of a value, adding the newlines it passes to *lines. Returns true if the
 * value ends after *size_bytes of text; otherwise that is all of it. */
bool bfs_nesting_follow(struct bfs_nesting *nesting, struct bfs_slice text, size_t *size_bytes,
                        uint64_t *lines);
