/* Numbers as people write them in options. Each returns false for anything else, or on overflow. */
#pragma once

#include <stdint.h>

#include "layout/base/slice.h"

#define BFS_KIB (UINT64_C(1) << 10)
#define BFS_MIB (UINT64_C(1) << 20)

/* Decimal digits with an optional minus sign. */
bool bfs_units_integer(struct bfs_slice text, int64_t *out);
/* Takes from the front of *line up to the separator: such an integer, and not below zero. */
bool bfs_units_take_count(struct bfs_slice *line, char separator, uint64_t *out);
/* "4096", "64K", "256M", "2 GiB", "2mb": powers of 1024. */
bool bfs_units_size(struct bfs_slice text, int64_t *size_bytes);
/* "250ms", "1s", "3min", "2 hours", "7d", "3w", "6mo" (of 30 days), "1y" (of 365). Only "0" may go
 * without a unit. */
bool bfs_units_duration(struct bfs_slice text, int64_t *duration_ms);
/* Whether a duration is as "6m" or "6M": minutes, though months may have been meant. */
bool bfs_units_is_bare_m(struct bfs_slice text);
