/* Reads the row groups that layout/parquet/writer.h wrote. Every byte used is checked first:
 * damage is -EIO, never wrong rows. A reader is scratch space for one thread at a time, and may
 * go from file to file. */
#pragma once

#include "layout/parquet/group.h"
#include "layout/row/batch.h"

struct bfs_parquet_reader;

int bfs_parquet_reader_create(struct bfs_parquet_reader **out, struct bfs_err *err);
/* Accepts NULL. */
void bfs_parquet_reader_free(struct bfs_parquet_reader *reader);

/* Turns to a row group and reads its directory. Borrows fd until the next seek. */
int bfs_parquet_reader_seek(struct bfs_parquet_reader *reader, int fd,
                            const struct bfs_parquet_extent *extent, struct bfs_err *err);
/* Appends the group's rows to batch, decoding only the batch's columns, which are matched by field
 * id. One that the group lacks is NULL. */
int bfs_parquet_reader_read(struct bfs_parquet_reader *reader, struct bfs_batch *batch,
                            struct bfs_err *err);
