/* Manifests, and the lists that name them. A list is a JSON array of its records, oldest first.
 * For layout/lake/paimon only. */
#pragma once

#include "layout/lake/avro.h"
#include "layout/lake/paimon/entry.h"

/* In the names of the manifests that an APPEND snapshot adds to the end of its own base list. They
 * have the files whose rows it only copied. */
#define BFS_PAIMON_COPIED "copied"

/* Borrows the record. Anything but 0 ends the reading and is passed on. */
typedef int bfs_paimon_visit(void *context, json_t *record, struct bfs_err *err);

/* Appends the records of the list that a member of a snapshot names. */
int bfs_paimon_list_read(const struct bfs_paimon_table *table, const json_t *snapshot,
                         const char *member, json_t *list, struct bfs_err *err);
/* Both lists of a snapshot, which may be NULL. The caller releases *out whatever the outcome. */
int bfs_paimon_list_all(const struct bfs_paimon_table *table, const json_t *snapshot, json_t **out,
                        struct bfs_err *err);
/* Returns its size. */
int64_t bfs_paimon_list_write(const struct bfs_paimon_table *table, const char *name,
                              const json_t *list, struct bfs_err *err);

/* Visits the entries of a list's manifests from `first` on, less each pair that adds a file and
 * then deletes it. For a snapshot's whole list, that leaves the files that it has. */
int bfs_paimon_visit_net(const struct bfs_paimon_table *table, const json_t *list, size_t first,
                         bfs_paimon_visit *visit, void *context, struct bfs_err *err);

/* Writes entries into manifests of a good size. Set the first three, and zero the rest. */
struct bfs_paimon_manifests {
    const struct bfs_paimon_table *table;
    const char *name; /* each gets a number after it */
    json_t *list;     /* that they are appended to */

    struct bfs_buffer bytes;
    struct bfs_avro_writer *writer;
    json_int_t counts[2];        /* by kind */
    struct bfs_lake_file bounds; /* its columns are those of the partition key */
};

/* It is a bfs_paimon_visit, whose context is the manifests. */
int bfs_paimon_manifests_add(void *context, json_t *entry, struct bfs_err *err);
/* Stores what is left, unless rc is a failure. Returns the first failure. */
int bfs_paimon_manifests_end(struct bfs_paimon_manifests *manifests, int rc, struct bfs_err *err);
