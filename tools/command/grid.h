/* Draws a result, given as CSV with a header and cut anywhere, as an aligned table.
 *
 * Rows are held a page at a time, so a result of any size costs little memory. A later page that
 * needs wider columns gets the header again. The rows of a live result are drawn as they are fed,
 * under one header, in columns that widen as they need to. */
#pragma once

#include <stdio.h>

#include "layout/base/error.h"

struct bfs_grid;

/* Borrows out. NULL when memory ran out. */
struct bfs_grid *bfs_grid_open(FILE *out, bool is_live);
int bfs_grid_feed(struct bfs_grid *grid, struct bfs_slice csv, struct bfs_err *err);
/* Draws the rows still held, and the number of rows if the result is complete. */
void bfs_grid_finish(struct bfs_grid *grid, bool complete);
/* Accepts NULL. */
void bfs_grid_close(struct bfs_grid *grid);
