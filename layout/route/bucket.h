/* Which bucket a key belongs in: its hash modulo the partition's count. A hash depends on no count,
 * so rows can be hashed before their partition exists.
 *
 * A lake's function takes a value as that lake holds it: see layout/lake/cells.h. */
#pragma once

#include "layout/row/batch.h"

/* In the order of the choices of `bucket.function`. */
enum bfs_bucket_function {
    /* XXH3-64 of the values as printed, unquoted, joined by byte 0x1F, with NULL as byte 0x00. */
    BFS_BUCKET_XXH3,
    /* The absolute value of the signed MurmurHash3, with seed 42, of the key as a binary row. */
    BFS_BUCKET_PAIMON,
    /* The low 31 bits of the MurmurHash3 of the one value. NULL hashes to 0. */
    BFS_BUCKET_ICEBERG,
};

/* Whether the function can hash a key of these columns. */
bool bfs_bucket_function_suits(enum bfs_bucket_function function, const struct bfs_schema *schema,
                               const size_t *columns, size_t count);
/* Whether a value that both types hold hashes the same as either. */
bool bfs_bucket_hashes_alike(enum bfs_bucket_function function, struct bfs_type left,
                             struct bfs_type right);

/* Sets hashes[row] for each row from first_row on. The key is these columns of batch, and suits the
 * function. */
int bfs_bucket_hash(enum bfs_bucket_function function, const struct bfs_batch *batch,
                    const size_t *columns, size_t column_count, size_t first_row, uint64_t *hashes,
                    struct bfs_err *err);
