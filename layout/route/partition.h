/* The name of the partition that a row belongs to: "dt=2026-01-01/region=eu".
 *
 * Names follow Hive. Each list of values has exactly one name and each name one list of values,
 * so NULL, "", "NULL" and Hive's own word for NULL are four partitions. */
#pragma once

#include "layout/row/batch.h"

enum {
    BFS_MAX_PARTITION_KEYS = 16
};

struct bfs_partition_key {
    size_t column; /* position in the schema */
};

struct bfs_partitioning {
    size_t count; /* 0 for an unpartitioned table, whose one partition is named "" */
    struct bfs_partition_key keys[BFS_MAX_PARTITION_KEYS];
};

/* Appends "column=value" for one key. Refuses a name longer than a folder's may be. */
int bfs_partition_name_part(const struct bfs_field *field, const struct bfs_value *value,
                            struct bfs_buffer *out, struct bfs_err *err);
/* Appends the whole name for one row. */
int bfs_partition_name(const struct bfs_partitioning *partitioning, const struct bfs_batch *batch,
                       size_t row, struct bfs_buffer *out, struct bfs_err *err);
/* The first row after `row` and before `end` whose keys differ from that row's; else end. */
size_t bfs_partition_run_end(const struct bfs_partitioning *partitioning,
                             const struct bfs_batch *batch, size_t row, size_t end);

/* Reads a name, or its leading folders, into the key columns of row 0 of batch, and returns how
 * many keys it gave. Refuses any spelling but the one that bfs_partition_name() prints. */
int bfs_partition_parse(const struct bfs_partitioning *partitioning, struct bfs_slice name,
                        struct bfs_batch *batch, struct bfs_err *err);
/* Appends a name as Fluss shows it: the values alone, unescaped, joined by '$'. */
void bfs_partition_short_name(struct bfs_slice name, struct bfs_buffer *out);
