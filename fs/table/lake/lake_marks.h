/* What the store remembers of a table's lake, and holds back for it.
 *
 * The lake has the true position. The marks trail it, so all that they decide errs toward keeping:
 * no row expires before it is tiered, and the record of which rows were deleted, and which
 * partitions dropped, stays until the lake has it, even while the lake is switched off. */
#pragma once

#include "fs/table/store.h"

struct bfs_buffer;
struct bfs_commit;
struct bfs_partition;
struct bfs_piece;

struct bfs_lake_marks {
    bool has_begun; /* the lake may have something of the table's */
    uint64_t
        offered_seq; /* the lake has been sent nothing later, so more there is not this store's */
    uint64_t position_seq; /* the lake's own, when it was last read */
    uint64_t tiered_seq;   /* the commits from there up to this one left the lake nothing to do */
    uint64_t added_rows;   /* ever, by then */
    int64_t committed_us;  /* of the lake's last commit, or 0 */
};

struct bfs_lake_marks bfs_lake_marks_of(struct bfs_table *table);
/* Durable when it returns. Writes nothing if they are as they were. */
int bfs_lake_marks_set(struct bfs_table *table, struct bfs_lake_marks marks, struct bfs_err *err);
/* Whether there are commits after the marks. If so, none of their rows came before *since_us. */
bool bfs_lake_is_behind(struct bfs_table *table, int64_t *since_us);
/* The number that tells this store from every other, its backups included. */
void bfs_store_uuid(struct bfs_store *store, uint64_t uuid[2]);

/* The rest is for fs/table, and under the table's lock. */

/* The rows that the lake has yet to add or delete. */
int bfs_lake_count_lag(struct bfs_table *table, uint64_t *rows, struct bfs_err *err);
bool bfs_lake_awaits_piece(const struct bfs_table *table, const struct bfs_piece *piece);
bool bfs_lake_awaits_partition(const struct bfs_table *table,
                               const struct bfs_partition *partition);
/* The last seq whose deaths may be forgotten. */
uint64_t bfs_lake_history_horizon(const struct bfs_table *table);
/* For DROP PARTITION, into a commit whose counters have been advanced. */
void bfs_lake_put_drop(struct bfs_commit *commit, const struct bfs_partition *partition,
                       uint64_t rows);
/* Appends the names that were put so from first_seq on and are still kept, each ended by a NUL. */
int bfs_lake_list_drops(const struct bfs_table *table, uint64_t first_seq, struct bfs_buffer *names,
                        struct bfs_err *err);
