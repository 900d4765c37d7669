/* Snappy's raw format, as Parquet and Avro use it. */
#pragma once

#include "layout/base/buffer.h"
#include "layout/base/cursor.h"

/* Fills an empty buffer, and leaves the cursor after the block. False if the block is damaged or
 * holds more than most_bytes, or if memory ran out, which the buffer then tells. */
bool bfs_snappy_unpack(struct bfs_cursor *in, size_t most_bytes, struct bfs_buffer *out);
