/* The name of the partition that a row belongs to: "dt=2026-01-01/region=eu".
 *
 * Names follow Hive. Each list of values has exactly one name and each name one list of values,
 * so NULL, "", "NULL" and Hive's own word for NULL are four partitions. */
#pragma once

#include "layout/route/transform.h"
#include "layout/row/batch.h"

enum {
    BFS_MAX_PARTITION_KEYS = 16
};

/* What stands for NULL after the "=" of a name. */
#define BFS_NULL_PARTITION "__HIVE_DEFAULT_PARTITION__"

/* The source of day(now()) and its like. */
#define BFS_SOURCE_ARRIVAL SIZE_MAX

/* A key with a transform is "derived": it is in no row, only in the partition's name. */
struct bfs_partition_key {
    size_t column; /* position in the queryable schema: the real columns, then the derived keys */
    enum bfs_transform transform;
    size_t source;    /* the real column that it comes from, or BFS_SOURCE_ARRIVAL */
    const char *name; /* of a derived key; borrowed */
};

struct bfs_partitioning {
    size_t count; /* 0 for an unpartitioned table, whose one partition is named "" */
    struct bfs_partition_key keys[BFS_MAX_PARTITION_KEYS];
    const struct bfs_zone *zone; /* borrowed */
};

/* What a key of arrival time is made from. */
struct bfs_arrival {
    int64_t time_us;
    const char *partition; /* or NULL: the one that the row was written into, which overrides it */
};

/* Appends "column=value" for one key. Refuses a name longer than a folder's may be. */
int bfs_partition_name_part(const struct bfs_field *field, const struct bfs_value *value,
                            struct bfs_buffer *out, struct bfs_err *err);
/* Appends the whole name for one row, which needs only the real columns. */
int bfs_partition_name(const struct bfs_partitioning *partitioning, const struct bfs_batch *batch,
                       size_t row, struct bfs_arrival arrival, struct bfs_buffer *out,
                       struct bfs_err *err);
/* The end of a run of rows, from `row` and up to `end`, that share a partition. */
size_t bfs_partition_run_end(const struct bfs_partitioning *partitioning,
                             const struct bfs_batch *batch, size_t row, size_t end);

/* Reads a name, or its leading folders, into the key columns of row 0 of a batch of the queryable
 * schema, and returns how many keys it gave. Refuses any spelling but the one that
 * bfs_partition_name() prints. */
int bfs_partition_parse(const struct bfs_partitioning *partitioning, struct bfs_slice name,
                        struct bfs_batch *batch, struct bfs_err *err);
/* Inclusive bounds of a derived key's source column, in that column's type, for the partition that
 * was parsed into keys. False for a NULL key, a key that is not derived, and arrival time. */
bool bfs_partition_source_range(const struct bfs_partitioning *partitioning, size_t key_index,
                                const struct bfs_batch *keys, struct bfs_value *first,
                                struct bfs_value *last);
/* One key's "column=value" within a name. Empty if the name stops short of it. */
struct bfs_slice bfs_partition_part(struct bfs_slice name, size_t key_index);
/* Appends a name as Fluss shows it: the values alone, unescaped, joined by '$'. */
void bfs_partition_short_name(struct bfs_slice name, struct bfs_buffer *out);
