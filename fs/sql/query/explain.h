/* What EXPLAIN answers with: a row for each step of each scan, then one for each later stage. */
#pragma once

#include "fs/sql/query/execution.h"

/* An empty listing with the columns, as bfs_result_listing() makes it. */
int bfs_explain_create(struct bfs_result **out, struct bfs_batch **rows, struct bfs_err *err);
/* Of an execution that has been planned. Figures that only reading gives are NULL unless was_run.
 */
int bfs_explain_describe(const struct bfs_execution *execution, bool was_run,
                         struct bfs_batch *rows, struct bfs_err *err);
