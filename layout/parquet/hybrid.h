/* Parquet's hybrid of run-length encoding and bit-packing, for values of 1 to 16 bits. */
#pragma once

#include "layout/parquet/format.h"

void bfs_hybrid_encode(const uint16_t *values, size_t count, unsigned width_bits,
                       struct bfs_buffer *out);
void bfs_hybrid_encode_run(uint16_t value, size_t count, unsigned width_bits,
                           struct bfs_buffer *out);
/* Fails the cursor, whose bytes must be padded, unless it holds count values below limit. */
void bfs_hybrid_decode(struct bfs_cursor *cursor, unsigned width_bits, size_t limit,
                       uint16_t *values, size_t count);
