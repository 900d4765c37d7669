/* Which bucket a key belongs in: its hash modulo the partition's count.
 *
 * The hash is XXH3-64 of the key's values as printed, unquoted, joined by byte 0x1F, with NULL as
 * byte 0x00. It depends on no count, so rows can be hashed before their partition exists. */
#pragma once

#include "layout/row/batch.h"

/* Sets hashes[row] for each row from first_row on. The key is these columns of batch. */
int bfs_bucket_hash(const struct bfs_batch *batch, const size_t *columns, size_t column_count,
                    size_t first_row, uint64_t *hashes, struct bfs_err *err);
