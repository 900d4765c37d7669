/* A table's pieces at one moment, with the partitions and lanes that they are in. Taking it is all
 * that a scan does under the table's lock. Zeroed is empty. */
#pragma once

#include "fs/table/read/selection.h"

/* Some neighbouring pieces of the selection, and their live rows. */
struct bfs_outline_span {
    size_t first;
    size_t end;
    uint64_t rows;
};

struct bfs_outline_lane {
    uint32_t bucket;
    uint64_t shard;
    struct bfs_outline_span pieces;
};

struct bfs_outline_partition {
    size_t name_start; /* in `names` */
    uint32_t bucket_count;
    size_t lanes_end; /* they begin where those of the one before end */
    struct bfs_outline_span pieces;
};

struct bfs_outline {
    struct bfs_selection selection;
    BFS_ARRAY(struct bfs_outline_lane) lanes; /* those with pieces */
    BFS_ARRAY(struct bfs_outline_partition) partitions;
    struct bfs_buffer names; /* each ended by a NUL */
    uint64_t after_seq;      /* rows of commits up to this one are not part of it */
};

/* Its live rows. If it has rows from before after_seq, there may be fewer. */
static inline uint64_t bfs_outline_rows_of(const struct bfs_selected *selected)
{
    return BFS_MIN(bfs_selected_shown_rows(selected), (size_t)selected->rows - selected->old_rows);
}

/* Under the table's lock. */
int bfs_outline_take(struct bfs_outline *outline, const struct bfs_contents *contents,
                     struct bfs_err *err);
/* The same for the rows of later commits than after_seq, at no cost for pieces without any.
 * Partitions then come oldest first, and a bucket's pieces by offset, whatever their lanes. */
int bfs_outline_take_after(struct bfs_outline *outline, struct bfs_table *table, uint64_t after_seq,
                           struct bfs_err *err);

/* The rest needs no lock. */

/* For building one by hand: begin a partition, and then for each lane add its pieces to the
 * selection and close it. */
int bfs_outline_open_partition(struct bfs_outline *outline, const char *name, uint32_t bucket_count,
                               struct bfs_err *err);
int bfs_outline_close_lane(struct bfs_outline *outline, uint32_t bucket, uint64_t shard,
                           struct bfs_err *err);
/* Of one whose partitions are in order of name. */
bool bfs_outline_has_partition(const struct bfs_outline *outline, const char *name);
/* Adds the partitions of `older`, which come newest first, and orders all by name. Several of one
 * name become one, oldest rows first; as their counts may differ, it has a single bucket. */
int bfs_outline_absorb(struct bfs_outline *outline, const struct bfs_outline *older,
                       struct bfs_err *err);
void bfs_outline_free(struct bfs_outline *outline);
