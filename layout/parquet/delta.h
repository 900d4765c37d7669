/* DELTA_BINARY_PACKED. Differences wrap around at the values' width, which is 4 or 8 bytes, and
 * count is at least 1. */
#pragma once

#include "layout/parquet/format.h"

void bfs_parquet_delta_encode(const int64_t *values, size_t count, unsigned width_bytes,
                              struct bfs_buffer *out);
/* Fails the cursor, whose bytes must be padded, unless it holds count values. */
void bfs_parquet_delta_decode(struct bfs_cursor *cursor, unsigned width_bytes, int64_t *values,
                              size_t count);
