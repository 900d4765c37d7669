/* Some of a table's rows as they were at one moment: pinned pieces, each with the number of rows
 * that it had then. Zeroed is empty. */
#pragma once

#include "fs/table/contents.h"

struct bfs_selected {
    struct bfs_piece *piece; /* retained */
    uint32_t rows;
};

struct bfs_selection {
    BFS_ARRAY(struct bfs_selected) pieces;
};

/* These add to a selection, under the table's lock. lane may be NULL. */
int bfs_selection_add_piece(struct bfs_selection *selection, struct bfs_piece *piece,
                            struct bfs_err *err);
int bfs_selection_add_lane(struct bfs_selection *selection, const struct bfs_lane *lane,
                           struct bfs_err *err);
int bfs_selection_add_folder(struct bfs_selection *selection, const struct bfs_contents *contents,
                             const char *path, struct bfs_err *err);

void bfs_selection_free(struct bfs_selection *selection);
