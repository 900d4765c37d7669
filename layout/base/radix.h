/* Sorting by a 64-bit rank, in linear time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bfs_radix_item {
    uint64_t rank;
    size_t item;
};

/* By rising rank; equals keep their order. False, with nothing moved, when memory ran out. */
bool bfs_radix_sort(struct bfs_radix_item *ranked, size_t count);
