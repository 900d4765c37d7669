/* One value from its text. No number or string is ever wrapped or cut. */
#pragma once

#include "layout/row/batch.h"
#include "layout/text/input.h"
#include "layout/text/verdict.h"

/* Sets a row of a column that has room for it. text is unquoted and never stands for NULL.
 * Returns -EINVAL with a sentence that shows the value but names no column, or -ENOMEM. */
int bfs_cell_parse(struct bfs_type type, struct bfs_slice text, struct bfs_column *column,
                   size_t row, struct bfs_err *err);
/* The same for input, which may also be spelt as people spell it (docs/values.md). delimiter is its
 * row's, or 0 in JSON, where a value that is not quoted has a point whatever the options say. */
int bfs_cell_read(struct bfs_type type, struct bfs_slice text,
                  const struct bfs_input_options *options, char delimiter, bool quoted, bool is_key,
                  struct bfs_column *column, size_t row, struct bfs_err *err);
/* Writes the sentence for a verdict that asks for an option, and returns -EINVAL. */
int bfs_cell_refuse_ambiguous(struct bfs_slice text, enum bfs_verdict verdict, struct bfs_err *err);

/* Whether text is one of the words between the commas of list, outer spaces aside. */
bool bfs_cell_is_listed(struct bfs_slice text, const char *list);
/* Whether text is NULL in a column that is not a STRING. */
bool bfs_cell_means_null(struct bfs_slice text, const struct bfs_input_options *options);
/* Whether text is NA, N/A, NULL or \N, in any case: NULL in every column but a STRING. */
bool bfs_cell_is_null_word(struct bfs_slice text);
/* 0, or -EINVAL if valid UTF-8 has more characters than a VARCHAR(n) takes. */
int bfs_cell_check_length(struct bfs_type type, struct bfs_slice text, struct bfs_err *err);
