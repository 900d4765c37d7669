/* Rows out, as batches: the table as it was at the moment of opening, by partition, then by bucket,
 * then in write order. Holds up no writer. Used by one thread at a time. */
#pragma once

#include "fs/table/definition.h"
#include "fs/table/store.h"

struct bfs_scan;

/* columns are fields of the table's schema, found by id; only they are decoded. Retains both. */
int bfs_scan_open(struct bfs_table *table, struct bfs_schema *columns, struct bfs_scan **out,
                  struct bfs_err *err);
/* Returns 1 and a batch that lives until the next call, or 0 at the end. */
int bfs_scan_next(struct bfs_scan *scan, const struct bfs_batch **batch, struct bfs_err *err);
/* Accepts NULL. */
void bfs_scan_close(struct bfs_scan *scan);
