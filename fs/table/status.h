/* A table's figures, as _status shows them. */
#pragma once

#include "fs/table/store.h"
#include "layout/base/buffer.h"

/* Appends the bad rows that are kept, oldest first, as JSON Lines: _rejects. */
int bfs_rejects_print(struct bfs_table *table, struct bfs_buffer *out, struct bfs_err *err);
/* Appends "key value" lines. */
int bfs_status_print(struct bfs_table *table, struct bfs_buffer *out, struct bfs_err *err);
