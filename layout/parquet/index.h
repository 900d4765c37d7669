/* The list of a file's row groups, for a file that no manifest of the store's describes. It lies
 * just before the footer, whose size leads to it. docs/parquet.md gives its bytes. */
#pragma once

#include "layout/base/array.h"
#include "layout/base/buffer.h"
#include "layout/parquet/group.h"

typedef BFS_ARRAY(struct bfs_parquet_extent) bfs_parquet_index;

void bfs_parquet_index_encode(const bfs_parquet_index *index, struct bfs_buffer *out);
/* Appends to *index. Damage, or a file without one, is -EIO. */
int bfs_parquet_index_read(int fd, bfs_parquet_index *index, struct bfs_err *err);
