/* Reads a Parquet file that another program wrote, holding one page of each column at a time.
 *
 * It takes columns that are not nested, in pages of either version, uncompressed or with Snappy,
 * gzip or Zstandard, and in any encoding but BYTE_STREAM_SPLIT. Anything else is -ENOTSUP, with a
 * message that names it. Damage is -EIO. For one thread at a time. */
#pragma once

#include "layout/row/batch.h"

struct bfs_foreign_reader;

/* Borrows both. The schema's columns are matched by field id, or by name in a file without ids. One
 * that the file lacks is NULL. A column may be of a wider type than was stored. */
int bfs_foreign_reader_open(int fd, const struct bfs_schema *schema,
                            struct bfs_foreign_reader **out, struct bfs_err *err);
/* Replaces the rows of a batch of that schema with the next ones. Returns 1, or 0 at the end. */
int bfs_foreign_reader_next(struct bfs_foreign_reader *reader, struct bfs_batch *batch,
                            struct bfs_err *err);
/* Accepts NULL. */
void bfs_foreign_reader_free(struct bfs_foreign_reader *reader);
