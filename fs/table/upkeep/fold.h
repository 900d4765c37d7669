/* Which dead rows nobody can ask for any more, so that a rewrite may leave them out.
 *
 * A row is kept if it died after the oldest snapshot, or after the place of a changelog's reader,
 * or if a consumer or follower has yet to be given it. History is trimmed only once every row that
 * it speaks of is gone: a dead row without its death would show in the changelog as a live one. */
#pragma once

#include "fs/table/state.h"

struct bfs_fold_candidate {
    struct bfs_piece *piece;  /* retained */
    struct bfs_row_set *rows; /* retained: those that may go, as in the piece's dead set */
    BFS_ARRAY(uint32_t) spared;
};

/* Zeroed is empty. */
struct bfs_fold {
    bool for_purge;
    uint64_t died_by_seq;
    uint64_t born_by_seq;
    struct bfs_buffer consumer; /* the name of the one that is furthest behind, terminated */
    uint64_t until_seq;         /* the table's when it was surveyed */

    BFS_ARRAY(struct bfs_fold_candidate) candidates; /* by partition, bucket and first offset */
    struct bfs_map by_piece;
    uint64_t rows;
    uint64_t unread_rows; /* would go but for a consumer or follower */
};

/* Under no lock. Considers no death after died_by_seq. For a purge, history and followers hold
 * nothing, and a consumer that holds rows is -EBUSY, by name. */
int bfs_fold_survey(struct bfs_table *table, bool for_purge, uint64_t died_by_seq,
                    struct bfs_fold *out, struct bfs_err *err);
/* Under the table's lock: returns 1 if a reader that came after the survey may need the rows. */
int bfs_fold_is_overtaken(struct bfs_table *table, const struct bfs_fold *fold,
                          struct bfs_err *err);
/* Under the table's lock, once rows are gone: a purge does not wait for followers, so it tells
 * them. */
void bfs_fold_tell_followers(struct bfs_table *table, const struct bfs_fold *fold);
void bfs_fold_free(struct bfs_fold *fold);

static inline struct bfs_slice bfs_fold_key(struct bfs_piece *const *piece)
{
    return (struct bfs_slice){ (const char *)piece, sizeof(*piece) };
}

/* fold may be NULL. */
static inline const struct bfs_row_set *bfs_fold_rows_of(const struct bfs_fold *fold,
                                                         struct bfs_piece *piece)
{
    const struct bfs_fold_candidate *candidate =
        fold == NULL ? NULL : bfs_map_get(&fold->by_piece, bfs_fold_key(&piece));
    return candidate == NULL ? NULL : candidate->rows;
}
