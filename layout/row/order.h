/* Rows in the order of some of their columns, as bfs_value_compare() orders values. */
#pragma once

#include "layout/row/batch.h"

/* Positions of columns, the most significant first. */
struct bfs_order {
    size_t count;
    size_t *columns;
};

static inline bool bfs_order_has(const struct bfs_order *order, size_t column)
{
    for (size_t i = 0; i < order->count; i++) {
        if (order->columns[i] == column)
            return true;
    }
    return false;
}

/* The leading columns, then all others by their number of distinct values in sample, fewest first.
 * The caller frees out->columns. */
int bfs_order_by_cardinality(const struct bfs_order *leading, const struct bfs_batch *sample,
                             struct bfs_order *out, struct bfs_err *err);

/* The two batches have the same column types. */
int bfs_order_compare(const struct bfs_order *order, const struct bfs_batch *left, size_t left_row,
                      const struct bfs_batch *right, size_t right_row);
/* Sorts row numbers. Rows that are equal stay in rising order of their numbers. */
void bfs_order_sort(const struct bfs_order *order, const struct bfs_batch *batch, uint32_t *rows,
                    size_t count);
