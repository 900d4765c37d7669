#include "layout/row/value.h"

#include <math.h>

#include "layout/base/array.h"

static int compare_reals(double left, double right)
{
    if (isnan(left) || isnan(right))
        return (isnan(left) != 0) - (isnan(right) != 0);
    return BFS_ORDER(left, right);
}

int bfs_value_compare(enum bfs_storage storage, const struct bfs_value *left,
                      const struct bfs_value *right)
{
    if (left->null || right->null)
        return (int)right->null - (int)left->null;
    switch (storage) {
    case BFS_STORAGE_INTEGER:
        return BFS_ORDER(left->integer, right->integer);
    case BFS_STORAGE_REAL:
        return compare_reals(left->real, right->real);
    case BFS_STORAGE_DECIMAL:
        return BFS_ORDER(left->decimal, right->decimal);
    case BFS_STORAGE_BYTES:
        break;
    }
    int order = bfs_slice_compare(left->bytes, right->bytes);
    return BFS_ORDER(order, 0);
}

bfs_int128 bfs_value_power_of_ten(unsigned exponent)
{
    bfs_int128 power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}
