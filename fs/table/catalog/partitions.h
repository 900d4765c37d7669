/* Making and dropping many partitions in one commit. Under the table's lock. */
#pragma once

#include "fs/table/state.h"

/* Makes partitions that do not exist yet, each stamped with the count in force. */
int bfs_partitions_add(struct bfs_table *table, const char *const *names, size_t count,
                       struct bfs_err *err);
/* For expiry: snapshots lose the partitions too. The ranges rise, and do not overlap. */
int bfs_partitions_drop(struct bfs_table *table, const struct bfs_partition_range *ranges,
                        size_t count, struct bfs_err *err);
