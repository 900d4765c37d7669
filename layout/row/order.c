#include "layout/row/order.h"

#include <xxhash.h>

#include "layout/base/array.h"

/* Distinct values are counted by the bits that their hashes set. That undercounts large numbers,
 * but keeps their order, which is all that is needed. */
enum {
    SKETCH_BITS = 1 << 16,
    SAMPLE_ROWS = 1 << 14
};

struct ranked {
    size_t column;
    size_t distinct;
};

static uint64_t hash_cell(const struct bfs_column *column, size_t row)
{
    size_t width = bfs_column_width(column->storage);
    struct bfs_slice cell = { (const char *)column->values + row * width, width };
    if (column->storage == BFS_STORAGE_BYTES)
        cell = bfs_column_bytes(column, row);
    return XXH3_64bits_withSeed(cell.data, cell.size, column->nulls[row]);
}

static size_t count_distinct(const struct bfs_column *column, size_t rows)
{
    uint8_t seen[SKETCH_BITS / 8] = { 0 };
    size_t distinct = 0;
    for (size_t row = 0; row < rows; row += 1 + rows / SAMPLE_ROWS) {
        uint64_t bit = hash_cell(column, row) % SKETCH_BITS;
        distinct += (seen[bit / 8] >> bit % 8 & 1) == 0;
        seen[bit / 8] |= 1 << bit % 8;
    }
    return distinct;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked *one = left;
    const struct ranked *other = right;
    if (one->distinct != other->distinct)
        return BFS_ORDER(one->distinct, other->distinct);
    return BFS_ORDER(one->column, other->column);
}

int bfs_order_by_cardinality(const struct bfs_order *leading, const struct bfs_batch *sample,
                             struct bfs_order *out, struct bfs_err *err)
{
    size_t count = sample->schema->count;
    struct ranked *ranks = calloc(count, sizeof(*ranks));
    *out = (struct bfs_order){ count, calloc(count, sizeof(*out->columns)) };
    if (ranks == NULL || out->columns == NULL) {
        free(ranks);
        return bfs_err_memory(err);
    }
    for (size_t i = 0; i < count; i++)
        ranks[i] = (struct ranked){ i, count + count_distinct(&sample->columns[i], sample->rows) };
    for (size_t i = 0; i < leading->count; i++)
        ranks[leading->columns[i]].distinct = i;
    qsort(ranks, count, sizeof(*ranks), compare_ranks);
    for (size_t i = 0; i < count; i++)
        out->columns[i] = ranks[i].column;
    free(ranks);
    return 0;
}

static int compare_cells(const struct bfs_column *left, size_t left_row,
                         const struct bfs_column *right, size_t right_row)
{
    if (left->nulls[left_row] || right->nulls[right_row])
        return right->nulls[right_row] - left->nulls[left_row];
    if (left->storage == BFS_STORAGE_INTEGER)
        return BFS_ORDER(left->integers[left_row], right->integers[right_row]);
    if (left->storage == BFS_STORAGE_BYTES)
        return bfs_slice_compare(bfs_column_bytes(left, left_row),
                                 bfs_column_bytes(right, right_row));
    struct bfs_value one = bfs_column_get(left, left_row);
    struct bfs_value other = bfs_column_get(right, right_row);
    return bfs_value_compare(left->storage, &one, &other);
}

int bfs_order_compare(const struct bfs_order *order, const struct bfs_batch *left, size_t left_row,
                      const struct bfs_batch *right, size_t right_row)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < order->count; i++) {
        size_t column = order->columns[i];
        result =
            compare_cells(&left->columns[column], left_row, &right->columns[column], right_row);
    }
    return result;
}

struct sorting {
    const struct bfs_order *order;
    const struct bfs_batch *batch;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    uint32_t one = *(const uint32_t *)left;
    uint32_t other = *(const uint32_t *)right;
    int result = bfs_order_compare(sorting->order, sorting->batch, one, sorting->batch, other);
    return result != 0 ? result : BFS_ORDER(one, other);
}

/* Sorts rising row numbers by one column of small natural numbers, such as buckets. Returns false,
 * having changed nothing, if that is not what it was given. */
static bool sort_by_counting(const struct bfs_column *column, uint32_t *rows, size_t count)
{
    uint64_t greatest = 0;
    for (size_t i = 0; i < count; i++) {
        greatest = BFS_MAX(greatest, (uint64_t)column->integers[rows[i]]);
        if (greatest >= count || column->nulls[rows[i]] || (i > 0 && rows[i] < rows[i - 1]))
            return false;
    }
    uint32_t *given = calloc(count + greatest + 2, sizeof(*given));
    if (given == NULL)
        return false;
    uint32_t *starts = given + count;
    memcpy(given, rows, count * sizeof(*rows));
    for (size_t i = 0; i < count; i++)
        starts[column->integers[given[i]] + 1]++;
    for (size_t value = 1; value <= greatest; value++)
        starts[value] += starts[value - 1];
    for (size_t i = 0; i < count; i++)
        rows[starts[column->integers[given[i]]]++] = given[i];
    free(given);
    return true;
}

void bfs_order_sort(const struct bfs_order *order, const struct bfs_batch *batch, uint32_t *rows,
                    size_t count)
{
    const struct bfs_column *only = order->count == 1 ? &batch->columns[order->columns[0]] : NULL;
    bool may_count = only != NULL && only->storage == BFS_STORAGE_INTEGER;
    if (count > 1 && !(may_count && sort_by_counting(only, rows, count)))
        qsort_r(rows, count, sizeof(*rows), compare_rows, &(struct sorting){ order, batch });
}
