/* A table's figures, as _status shows them. */
#pragma once

#include "fs/table/store.h"
#include "layout/base/buffer.h"

/* Appends "key value" lines. */
int bfs_status_print(struct bfs_table *table, struct bfs_buffer *out, struct bfs_err *err);
