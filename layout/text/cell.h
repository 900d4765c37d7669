/* One value from its text. No number or string is ever wrapped or cut. */
#pragma once

#include "layout/row/batch.h"

/* Sets a row of a column that has room for it. text is unquoted and never stands for NULL.
 * Returns -EINVAL with a sentence that shows the value but names no column, or -ENOMEM. */
int bfs_cell_parse(struct bfs_type type, struct bfs_slice text, struct bfs_column *column,
                   size_t row, struct bfs_err *err);

/* Whether text is NA, N/A, NULL or \N, in any case: NULL in every column but a STRING. */
bool bfs_cell_is_null_word(struct bfs_slice text);
/* 0, or -EINVAL if valid UTF-8 has more characters than a VARCHAR(n) takes. */
int bfs_cell_check_length(struct bfs_type type, struct bfs_slice text, struct bfs_err *err);
