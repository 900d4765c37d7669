/* Rows that a reader of plain CSV would take for something else: a header, a total, a spreadsheet's
 * empty row, or a NULL written \N. BFS_FORMAT_MARKED_CSV puts one cell of such a row in quotes that
 * it does not otherwise need, which other programs read alike and delimited.c reads as data. */
#pragma once

#include "layout/row/batch.h"

/* False if none of the rows needs a mark. Much faster than asking for each. */
bool bfs_lookalike_may_be_among(const struct bfs_batch *batch, size_t first_row, size_t count);
/* The column whose cell marks the row, or -1. */
int bfs_lookalike_marked_column(const struct bfs_batch *batch, size_t row);
/* Whether a STRING is quoted in any row. */
bool bfs_lookalike_is_cell(struct bfs_slice text);
/* The first column in which "" is NULL, and so can mark a row of NULLs; or -1. */
int bfs_lookalike_null_row_column(const struct bfs_schema *schema);
