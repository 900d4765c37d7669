/* The least and greatest of a column's values, in the order of bfs_value_compare(). */
#pragma once

#include "layout/parquet/values.h"

enum {
    BFS_PARQUET_BOUND_BYTES = 64
};

/* One value in its physical form. An inexact one lies beyond every value, and is shorter. */
struct bfs_parquet_bound {
    bool exact;
    uint8_t size_bytes;
    char bytes[BFS_PARQUET_BOUND_BYTES];
};

struct bfs_parquet_bounds {
    bool known; /* not when there are no values, or no short string lies above them */
    struct bfs_parquet_bound lower;
    struct bfs_parquet_bound upper;
};

/* With is_text, the values are UTF-8 and so will the bounds be. */
void bfs_parquet_bounds_find(const struct bfs_parquet_values *values, bool is_text,
                             struct bfs_parquet_bounds *bounds);

static inline struct bfs_slice bfs_parquet_bound_slice(const struct bfs_parquet_bound *bound)
{
    return (struct bfs_slice){ bound->bytes, bound->size_bytes };
}
