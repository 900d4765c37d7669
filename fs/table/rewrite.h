/* Rewrites pieces into new files, joining neighbours in a lane into one row group.
 *
 * Rows keep their order, seq, time and offset, so no byte of a bucket file changes unless rows
 * expire. The old files go when their last reader does. */
#pragma once

#include "fs/table/state.h"

/* Zeroed, it leaves nothing out. */
struct bfs_rewrite {
    bfs_piece_list sources; /* all in files */
    int64_t expire_before_us;
};

/* Under the table's lock: fills in what to rewrite, perhaps nothing. */
typedef int bfs_rewrite_planner(struct bfs_table *table, void *context, struct bfs_rewrite *plan,
                                struct bfs_err *err);

/* Under no lock. Returns 1 if anything was planned and is done. */
int bfs_rewrite(struct bfs_table *table, bfs_rewrite_planner *planner, void *context,
                struct bfs_err *err);
