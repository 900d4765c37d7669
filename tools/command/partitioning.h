/* The lists given to --partition-by, as SQL. */
#pragma once

#include "layout/base/buffer.h"
#include "layout/row/schema.h"

/* Appends what goes between the brackets of PARTITIONED BY: a column's name in quotes, and
 * anything else as it was typed. */
int bfs_partitioning_print(const char *const *lists, size_t count, const struct bfs_schema *schema,
                           struct bfs_buffer *out, struct bfs_err *err);
/* Fails unless a CREATE TABLE statement has this partitioning, quotes, case and spaces aside. */
int bfs_partitioning_check(const char *const *lists, size_t count, struct bfs_slice statement,
                           struct bfs_err *err);
