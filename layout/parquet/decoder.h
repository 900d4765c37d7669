/* Turns one column's pages back into cells. Its memory is kept from column to column. */
#pragma once

#include "layout/parquet/directory.h"

struct bfs_parquet_decoder;

/* Returns NULL when memory ran out. */
struct bfs_parquet_decoder *bfs_parquet_decoder_create(void);
/* Accepts NULL. */
void bfs_parquet_decoder_free(struct bfs_parquet_decoder *decoder);

/* Sets rows cells from first_row on, for which column has room and the chunk's storage. pages is
 * the chunk's stored bytes, and may hold anything. */
int bfs_parquet_decoder_run(struct bfs_parquet_decoder *decoder,
                            const struct bfs_parquet_chunk *chunk, const char *pages,
                            struct bfs_column *column, size_t first_row, size_t rows,
                            struct bfs_err *err);
