/* One value from its text. No number or string is ever wrapped or cut. */
#pragma once

#include "layout/row/batch.h"

/* Sets a row of a column that has room for it. text is unquoted and never stands for NULL.
 * Returns -EINVAL with a sentence that shows the value but names no column, or -ENOMEM. */
int bfs_cell_parse(struct bfs_type type, struct bfs_slice text, struct bfs_column *column,
                   size_t row, struct bfs_err *err);
