/* The ways in which an Avro file's blocks may be compressed. */
#pragma once

#include "layout/base/buffer.h"

/* Fills an empty buffer with a block's records. False if the block is damaged or unreasonably
 * large, or if memory ran out, which the buffer then tells. */
typedef bool bfs_avro_unpack(struct bfs_slice block, struct bfs_buffer *out);

/* NULL for a codec that is not known. */
bfs_avro_unpack *bfs_avro_codec_find(const char *name);
