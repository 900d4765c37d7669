/* Metadata files under the table property write.metadata.compression-codec=gzip. */
#pragma once

#include "layout/base/buffer.h"

/* These two fill an empty buffer. Damaged bytes are -EINVAL. */
int bfs_iceberg_gzip(struct bfs_slice text, struct bfs_buffer *out, struct bfs_err *err);
int bfs_iceberg_gunzip(struct bfs_slice packed, struct bfs_buffer *out, struct bfs_err *err);
