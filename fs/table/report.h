/* Recent errors, for the _errors files: the last 100 of the store and of each table. */
#pragma once

#include "fs/table/store.h"
#include "layout/base/buffer.h"

/* table may be NULL. pid is who asked, or 0 for the daemon's own work, which is also logged. */
void bfs_report(struct bfs_store *store, struct bfs_table *table, pid_t pid,
                const struct bfs_err *err);
/* Appends one line an error, newest last: the table's, or with NULL everyone's. */
void bfs_report_print(struct bfs_store *store, struct bfs_table *table, struct bfs_buffer *out);
