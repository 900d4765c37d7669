/* Where a table's rows are: partitions, their buckets, each bucket's lanes, each lane's pieces.
 *
 * A lane is what users see as one bucket file. A bucket or lane exists only once it has had a row,
 * so an idle one costs nothing. Whoever owns the contents provides the lock. Zeroed is empty. */
#pragma once

#include "fs/table/piece.h"
#include "layout/base/map.h"

struct bfs_lane {
    uint64_t shard;
    struct bfs_piece *first; /* by position; each is retained */
    struct bfs_piece *last;
    uint64_t generation; /* the seq that last changed bytes already in it, or 0 */
    uint64_t changes;    /* counts every change to its pieces or their rows */
};

struct bfs_bucket {
    uint32_t number;
    uint64_t next_offset;
    BFS_ARRAY(struct bfs_lane *) lanes; /* by shard */
};

struct bfs_partition {
    uint64_t id;
    uint32_t bucket_count; /* the stamp */
    int64_t created_us;
    uint64_t created_seq;
    uint64_t next_pick;                     /* where rows without a key go next */
    BFS_ARRAY(struct bfs_bucket *) buckets; /* by number */
    char name[];
};

struct bfs_contents {
    BFS_ARRAY(struct bfs_partition *) by_id;
    BFS_ARRAY(struct bfs_partition *) by_name;
    struct bfs_map named;     /* the same again, since a write may look up thousands */
    struct bfs_piece *newest; /* by last_seq; follow `older` from here */
    uint64_t rows;            /* live */
    uint64_t dead_rows;
    uint64_t files;
    uint64_t file_bytes;
    uint64_t strict_shards; /* lanes of that algorithm that have a piece */
    bool borrows_files; /* a snapshot's: its pieces count toward no file, and are never removed */
};

/* A range of by_name. */
struct bfs_partition_range {
    size_t first;
    size_t end;
};

enum bfs_file_fate {
    BFS_KEEP_FILES,
    BFS_REMOVE_FILES
};

void bfs_contents_free(struct bfs_contents *contents, enum bfs_file_fate fate);

/* A partition that belongs to nothing yet, or NULL. */
struct bfs_partition *bfs_partition_create(struct bfs_slice name, uint32_t bucket_count);
/* For one that was never added. Accepts NULL. */
void bfs_partition_free(struct bfs_partition *partition);
/* Makes sure that this many bfs_contents_add_partition() cannot fail. */
int bfs_contents_reserve(struct bfs_contents *contents, size_t partitions, struct bfs_err *err);
/* Takes it over. Its id is the highest so far. */
void bfs_contents_add_partition(struct bfs_contents *contents, struct bfs_partition *partition);
/* Frees them, and lets their files go. */
void bfs_contents_remove_partitions(struct bfs_contents *contents,
                                    struct bfs_partition_range range);

/* These return NULL if there is none. */
struct bfs_partition *bfs_contents_find(const struct bfs_contents *contents, struct bfs_slice name);
struct bfs_partition *bfs_contents_find_id(const struct bfs_contents *contents, uint64_t id);
struct bfs_bucket *bfs_partition_find_bucket(const struct bfs_partition *partition,
                                             uint32_t number);
struct bfs_lane *bfs_partition_find_lane(const struct bfs_partition *partition, uint32_t number,
                                         uint64_t shard);
/* The partition at a path, or all those under it. */
struct bfs_partition_range bfs_contents_under(const struct bfs_contents *contents,
                                              const char *path);

/* These find it or make it, and return NULL when memory ran out. */
struct bfs_bucket *bfs_partition_bucket(struct bfs_partition *partition, uint32_t number);
struct bfs_lane *bfs_bucket_lane(struct bfs_bucket *bucket, uint64_t shard);

/* Walks a partition's pieces by bucket, shard and position. Set `partition` and zero the rest. */
struct bfs_piece_walk {
    const struct bfs_partition *partition;
    size_t bucket;
    size_t lane;
    struct bfs_piece *upcoming;
};
/* NULL at the end. The piece returned may be removed before the next call. */
struct bfs_piece *bfs_piece_walk_next(struct bfs_piece_walk *walk);

/* The lane's last piece at or before a position, or NULL. */
struct bfs_piece *bfs_lane_piece_at(const struct bfs_lane *lane, uint64_t position);
/* Retains a piece and puts it in the lane by its position. */
void bfs_contents_add_piece(struct bfs_contents *contents, struct bfs_lane *lane,
                            struct bfs_piece *piece);
/* Retains a piece, and puts it before the neighbours in a lane that it is about to replace. */
void bfs_contents_insert_before(struct bfs_contents *contents, struct bfs_piece *const *sources,
                                size_t count, struct bfs_piece *piece);
void bfs_contents_remove_piece(struct bfs_contents *contents, struct bfs_piece *piece);
/* After rows were added to a piece. */
void bfs_contents_note_growth(struct bfs_contents *contents, struct bfs_piece *piece, size_t rows);
/* Gives a piece of the contents another set of dead rows, which it retains. */
void bfs_contents_set_dead(struct bfs_contents *contents, struct bfs_piece *piece,
                           struct bfs_row_set *dead);
/* After a piece of the contents was moved to a file. */
void bfs_contents_note_flush(struct bfs_contents *contents, const struct bfs_piece *piece);

/* To fill empty contents in any order at no cost for each: push to by_id, append pieces with this,
 * and then sort. */
void bfs_contents_append_piece(struct bfs_contents *contents, struct bfs_lane *lane,
                               struct bfs_piece *piece);
int bfs_contents_sort(struct bfs_contents *contents, struct bfs_err *err);

/* For a job that goes round the partitions in steps, and must not begin each at the first: the one
 * that is `turn` places on from an id, which may have been dropped. turn is below their count. */
struct bfs_partition *bfs_contents_in_turn(const struct bfs_contents *contents, uint64_t first_id,
                                           size_t turn);
