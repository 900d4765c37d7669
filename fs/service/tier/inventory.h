/* The files in a lake table's current snapshot that this store wrote, and how to read them; and the
 * foreign ones, which no store owns. */
#pragma once

#include "fs/service/tier/link.h"

/* A file of rows or tombstones. */
struct bfs_own_file {
    const struct bfs_lake_file *file;
    struct bfs_file_name name;
    const struct bfs_lake_file *deletes; /* its deleted positions, or NULL */
    uint64_t values_id;                  /* of its partition */
};

/* Some neighbours in an inventory. */
struct bfs_own_files {
    const struct bfs_own_file *items;
    size_t count;
};

struct bfs_inventory {
    bfs_lake_files all;
    BFS_ARRAY(struct bfs_own_file) own;      /* by partition, bucket and first row id */
    BFS_ARRAY(struct bfs_own_file) dangling; /* its files of deletes whose rows have been moved */
    BFS_ARRAY(struct bfs_own_file) foreign;  /* by values_id, and with no name */
    /* One of the foreign files that are not in that list, as they could affect any partition. */
    const struct bfs_lake_file *unplaced;
};

/* Tells partitions apart by their values alone. It is also the id of one whose own is lost. */
uint64_t bfs_values_id(const struct bfs_lake_shape *shape, const struct bfs_value *values);

/* Fills a zeroed inventory, for a link that has its shape. Free it whatever the outcome. */
int bfs_inventory_take(struct bfs_link *link, struct bfs_inventory *out, struct bfs_err *err);
void bfs_inventory_free(struct bfs_inventory *inventory);
/* The files of one bucket of one partition, from `first` on. None at the end. */
struct bfs_own_files bfs_inventory_bucket(const struct bfs_inventory *inventory, size_t first);
/* The files of one partition, from its `first` on. */
struct bfs_own_files bfs_inventory_partition(const struct bfs_inventory *inventory, size_t first);
/* The foreign files of one partition. */
struct bfs_own_files bfs_inventory_foreign(const struct bfs_inventory *inventory,
                                           uint64_t values_id);
/* Refuses a lake whose rows cannot all be found or read, for a file that is `unplaced`. */
int bfs_inventory_check_placed(const struct bfs_inventory *inventory, struct bfs_err *err);

static inline bool bfs_inventory_has_foreign(const struct bfs_inventory *inventory)
{
    return inventory->foreign.count > 0 || inventory->unplaced != NULL;
}

/* The rest is for any thread. */

/* Takes lake rows, which it may change. Anything but 0 ends the reading and is passed on. */
typedef int bfs_rows_sink(void *context, struct bfs_batch *rows, struct bfs_err *err);

struct bfs_open_file {
    const struct bfs_link *link;
    const struct bfs_own_file *own;
    int fd;
    bfs_lake_positions marked; /* rising; at first, the deleted positions that the lake has */
};

/* Close it whatever the outcome. */
int bfs_open_file(const struct bfs_link *link, const struct bfs_own_file *own,
                  struct bfs_open_file *out, struct bfs_err *err);
void bfs_open_file_close(struct bfs_open_file *file);
/* Marks the rows whose ids pass a test too, and returns 1 if any was not yet marked. */
int bfs_open_file_mark(struct bfs_open_file *file, bool (*test)(const void *context, int64_t id),
                       const void *context, struct bfs_err *err);
/* Gives the sink the rows that are marked, or those that are not. */
int bfs_open_file_read(const struct bfs_open_file *file, bool reads_marked, bfs_rows_sink *sink,
                       void *context, struct bfs_err *err);
/* Returns 1 if it has values of a column that has been dropped. */
int bfs_open_file_has_dropped_columns(const struct bfs_open_file *file, struct bfs_err *err);
