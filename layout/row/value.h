/* One value outside a batch. Its type travels beside it, and says which member is in use. */
#pragma once

#include "layout/row/type.h"

typedef __int128 bfs_int128;

struct bfs_value {
    bool null;
    union {
        int64_t integer;
        double real;
        bfs_int128 decimal;
        struct bfs_slice bytes; /* borrowed */
    };
};

/* A total order: NULL first, NaN last, -0.0 equal to 0.0. Returns -1, 0 or 1. */
int bfs_value_compare(enum bfs_storage storage, const struct bfs_value *left,
                      const struct bfs_value *right);

/* 10^exponent, for exponents up to BFS_MAX_DECIMAL_PRECISION. */
bfs_int128 bfs_value_power_of_ten(unsigned exponent);
