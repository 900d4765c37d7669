/* Hashes a column at a time, so that each loop knows its type. */
#include <math.h>
#include <xxhash.h>

#include "fs/sql/query/key_table.h"
#include "layout/base/inner_loops.h"
#include "layout/row/short_bytes.h"

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    unsigned __int128 product =
        (unsigned __int128)(hash ^ word ^ 0xa0761d6478bd642f) * BFS_GOLDEN_RATIO;
    uint64_t folded = (uint64_t)product ^ (uint64_t)(product >> 64);
    folded *= 0xd6e8feb86659fd93;
    return folded ^ (folded >> 32);
}

/* A NULL cell holds zero, and must not hash as zero does. */
static inline uint64_t with_null(uint64_t hash, const struct bfs_column *column, size_t row)
{
    return column->nulls[row] ? hash + 0x8ebc6af09c88c6e3 : hash;
}

static inline uint64_t real_bits(double real)
{
    uint64_t bits = 0;
    if (isnan(real))
        return UINT64_MAX;
    if (real != 0)
        memcpy(&bits, &real, sizeof(bits));
    return bits;
}

static inline uint64_t mix_bytes(uint64_t hash, struct bfs_slice cell)
{
    if (cell.size > BFS_SHORT_BYTES)
        return mix(hash, XXH3_64bits(cell.data, cell.size));
    struct bfs_short_bytes loaded = bfs_short_bytes_load(cell);
    return mix(hash + (loaded.words[1] + cell.size) * 0xc2b2ae3d27d4eb4f, loaded.words[0]);
}

static void hash_column(const struct bfs_column *restrict column, size_t rows,
                        uint64_t *restrict hashes)
{
    switch (column->storage) {
    case BFS_STORAGE_INTEGER:
        for (size_t row = 0; row < rows; row++)
            hashes[row] = mix(with_null(hashes[row], column, row), (uint64_t)column->integers[row]);
        break;
    case BFS_STORAGE_REAL:
        for (size_t row = 0; row < rows; row++)
            hashes[row] = mix(with_null(hashes[row], column, row), real_bits(column->reals[row]));
        break;
    case BFS_STORAGE_DECIMAL:
        for (size_t row = 0; row < rows; row++) {
            bfs_int128 decimal = column->decimals[row];
            uint64_t low = mix(with_null(hashes[row], column, row), (uint64_t)decimal);
            hashes[row] = mix(low, (uint64_t)(decimal >> 64));
        }
        break;
    case BFS_STORAGE_BYTES:
        for (size_t row = 0; row < rows; row++)
            hashes[row] =
                mix_bytes(with_null(hashes[row], column, row), bfs_column_bytes(column, row));
        break;
    }
}

int bfs_key_hash(const struct bfs_batch *batch, const size_t *positions, size_t column_count,
                 bfs_hash_list *out, struct bfs_err *err)
{
    out->count = 0;
    if (!BFS_RESERVE(out, batch->rows + 1))
        return bfs_err_memory(err);
    out->count = batch->rows;
    memset(out->items, 0, batch->rows * sizeof(*out->items));
    for (size_t i = 0; i < column_count; i++)
        hash_column(&batch->columns[positions == NULL ? i : positions[i]], batch->rows, out->items);
    return 0;
}
