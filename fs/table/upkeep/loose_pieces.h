/* Makes pieces that are part of no table, so that rows from elsewhere are scanned and printed like
 * any others. The first few megabytes stay in memory, and the rest go to scratch files, which are
 * removed with their last piece. For one thread at a time. */
#pragma once

#include "fs/table/read/selection.h"
#include "fs/table/upkeep/filing.h"

/* Zeroed, it may be freed. */
struct bfs_loose_pieces {
    struct bfs_filing filing;
    struct bfs_column *borrowed; /* from the rows that are being added */
    size_t held_bytes;
};

/* Borrows the table. The pieces will have these columns. */
int bfs_loose_pieces_init(struct bfs_loose_pieces *loose, struct bfs_table *table,
                          struct bfs_schema *columns, struct bfs_err *err);
/* Adds pieces of the listed rows to *out. The rows have each of the columns, under its id. */
int bfs_loose_pieces_add(struct bfs_loose_pieces *loose, const struct bfs_batch *rows,
                         const bfs_row_list *listed, struct bfs_selection *out,
                         struct bfs_err *err);
/* No piece may be read before this. */
int bfs_loose_pieces_finish(struct bfs_loose_pieces *loose, struct bfs_err *err);
/* The pieces outlive it. */
void bfs_loose_pieces_free(struct bfs_loose_pieces *loose);
