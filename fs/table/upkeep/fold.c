#include "fs/table/upkeep/fold.h"

#include "fs/table/history/snapshots.h"
#include "fs/table/lake/lake_marks.h"
#include "fs/table/read/piece_reader.h"

enum {
    HISTORY_PART_BYTES = 1 << 20
};

void bfs_fold_free(struct bfs_fold *fold)
{
    for (size_t i = 0; i < fold->candidates.count; i++) {
        bfs_piece_release(fold->candidates.items[i].piece);
        bfs_row_set_release(fold->candidates.items[i].rows);
        free(fold->candidates.items[i].spared.items);
    }
    free(fold->candidates.items);
    bfs_map_free(&fold->by_piece);
    bfs_buffer_free(&fold->consumer);
    *fold = (struct bfs_fold){ 0 };
}

static int note_consumer(void *context, enum bfs_record_kind kind, const struct bfs_record_key *key,
                         const void *value, struct bfs_err *err)
{
    (void)kind;
    struct bfs_fold *fold = context;
    const struct bfs_consumer_record *consumer = value;
    if (consumer->committed.done_seq >= fold->born_by_seq)
        return 0;
    fold->born_by_seq = consumer->committed.done_seq;
    bfs_buffer_clear(&fold->consumer);
    bfs_buffer_put(&fold->consumer, key->name.data, key->name.size);
    return bfs_buffer_terminate(&fold->consumer) == NULL ? bfs_err_memory(err) : 0;
}

static int find_horizons(struct bfs_table *table, bool for_purge, struct bfs_fold *fold,
                         struct bfs_err *err)
{
    fold->until_seq = fold->died_by_seq = fold->born_by_seq = table->counters.seq;
    struct bfs_buffer tag = { 0 };
    int rc = for_purge ? 0 : bfs_snapshot_oldest(table, &fold->died_by_seq, &tag, err);
    bfs_buffer_free(&tag);
    if (!for_purge)
        fold->died_by_seq = BFS_MIN(fold->died_by_seq, bfs_lake_erasure_horizon(table));
    /* Replay would mark a row dead that is no longer there. */
    if (table->logged_deaths.count > 0)
        fold->died_by_seq = BFS_MIN(fold->died_by_seq, table->logged_deaths.items[0].key.seq - 1);
    if (rc == 0)
        rc = bfs_record_read(table->store->manifest, BFS_RECORD_CONSUMER,
                             &(struct bfs_record_key){ .table = table->id }, note_consumer, fold,
                             err);
    for (size_t i = 0; !for_purge && i < table->followers.count; i++) {
        const struct bfs_follower_place *place = table->followers.items[i];
        uint64_t *horizon = place->reads_deletes ? &fold->died_by_seq : &fold->born_by_seq;
        uint64_t done_seq = place->done_seq;
        *horizon = BFS_MIN(*horizon, done_seq);
    }
    return rc;
}

int bfs_fold_is_overtaken(struct bfs_table *table, const struct bfs_fold *fold, struct bfs_err *err)
{
    struct bfs_fold now = { 0 };
    int rc = find_horizons(table, fold->for_purge, &now, err);
    bool has_receded = now.died_by_seq < fold->died_by_seq || now.born_by_seq < fold->born_by_seq;
    bfs_fold_free(&now);
    return rc < 0 ? rc : has_receded;
}

void bfs_fold_tell_followers(struct bfs_table *table, const struct bfs_fold *fold)
{
    for (size_t i = 0; fold->for_purge && fold->rows > 0 && i < table->followers.count; i++) {
        struct bfs_follower_place *place = table->followers.items[i];
        place->purged_seq = BFS_MAX(place->purged_seq, fold->died_by_seq);
    }
}

static int compare_to(const struct bfs_piece *piece, const struct bfs_record_key *key,
                      uint64_t offset)
{
    if (piece->key.partition != key->partition)
        return BFS_ORDER(piece->key.partition, key->partition);
    if (piece->key.bucket != key->bucket)
        return BFS_ORDER(piece->key.bucket, key->bucket);
    return BFS_ORDER(piece->record.first_offset, offset);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct bfs_piece *other = ((const struct bfs_fold_candidate *)right)->piece;
    return compare_to(((const struct bfs_fold_candidate *)left)->piece, &other->key,
                      other->record.first_offset);
}

static int list_candidates(struct bfs_table *table, struct bfs_fold *fold, struct bfs_err *err)
{
    struct bfs_piece *piece = table->contents.dead_rows == 0 ? NULL : table->contents.newest;
    for (; piece != NULL; piece = piece->older) {
        if (piece->dead == NULL || piece->file == NULL)
            continue;
        if (!BFS_PUSH(&fold->candidates,
                      (struct bfs_fold_candidate){ .piece = piece, .rows = piece->dead }))
            return bfs_err_memory(err);
        bfs_piece_retain(piece);
        bfs_row_set_retain(piece->dead);
    }
    BFS_SORT(&fold->candidates, compare_candidates);
    return 0;
}

/* Only shards and clustering let one piece's offsets lie among another's. */
static bool may_overlap(const struct bfs_piece *piece)
{
    return piece->key.shard != 0 || piece->record.clustering != 0;
}

static bool spare_death(struct bfs_fold *fold, const struct bfs_record_key *key, uint64_t offset,
                        bool overlaps)
{
    struct bfs_fold_candidate *candidates = fold->candidates.items;
    size_t end =
        BFS_LOWER_BOUND(fold->candidates.count, compare_to(candidates[at].piece, key, offset) <= 0);
    while (end-- > 0 && compare_to(candidates[end].piece, key, 0) >= 0) {
        const struct bfs_piece_record *record = &candidates[end].piece->record;
        uint32_t row = (uint32_t)(offset - record->first_offset);
        if (offset <= record->last_offset && bfs_row_set_has(candidates[end].rows, row))
            return BFS_PUSH(&candidates[end].spared, row);
        if (!overlaps)
            break;
    }
    return true;
}

static int settle(struct bfs_fold_candidate *candidate, struct bfs_err *err)
{
    if (candidate->spared.count == 0)
        return 0;
    struct bfs_row_set *before = candidate->rows;
    int rc = bfs_row_set_without(before, candidate->spared.items, candidate->spared.count,
                                 &candidate->rows, err);
    bfs_row_set_release(before);
    candidate->spared.count = 0;
    return rc;
}

static int spare_part(struct bfs_fold *fold, const bfs_deaths_list *history, struct bfs_err *err)
{
    bool overlaps = false;
    for (size_t i = 0; i < fold->candidates.count; i++)
        overlaps |= may_overlap(fold->candidates.items[i].piece);
    for (size_t i = 0; i < history->count; i++) {
        struct bfs_cursor cursor = bfs_cursor_over(bfs_buffer_slice(&history->items[i].encoded));
        for (struct bfs_death death = { 0 }; bfs_deaths_next(&cursor, &death);) {
            if (!spare_death(fold, &history->items[i].key, death.offset, overlaps))
                return bfs_err_memory(err);
        }
    }
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < fold->candidates.count; i++)
        rc = settle(&fold->candidates.items[i], err);
    return rc;
}

static int spare_recent_deaths(struct bfs_table *table, struct bfs_fold *fold, struct bfs_err *err)
{
    int rc = 0;
    for (uint64_t after = fold->died_by_seq; rc == 0 && after < fold->until_seq;) {
        bfs_deaths_list history = { 0 };
        uint64_t until = fold->until_seq;
        if ((rc = bfs_table_lock(table, err)) < 0)
            break;
        rc = bfs_history_read(table, after, &until, HISTORY_PART_BYTES, &history, err);
        bfs_table_unlock(table);
        if (rc == 0)
            rc = spare_part(fold, &history, err);
        bfs_deaths_list_free(&history);
        after = until;
    }
    return rc;
}

static int spare_unread_rows(struct bfs_fold *fold, struct bfs_fold_candidate *candidate,
                             struct bfs_piece_reader *reader, struct bfs_err *err)
{
    const struct bfs_piece_record *record = &candidate->piece->record;
    if (candidate->rows == NULL || record->last_seq <= fold->born_by_seq)
        return 0;
    struct bfs_history history;
    int rc = bfs_piece_read_history(reader, candidate->piece, 0, record->rows, &history, err);
    for (size_t i = 0; rc == 0 && i < record->rows; i++) {
        uint32_t row = (uint32_t)((uint64_t)history.offsets[i] - record->first_offset);
        if ((uint64_t)history.seqs[i] > fold->born_by_seq &&
            bfs_row_set_has(candidate->rows, row) && !BFS_PUSH(&candidate->spared, row))
            rc = bfs_err_memory(err);
    }
    fold->unread_rows += candidate->spared.count;
    return rc < 0 ? rc : settle(candidate, err);
}

int bfs_fold_survey(struct bfs_table *table, bool for_purge, uint64_t died_by_seq,
                    struct bfs_fold *out, struct bfs_err *err)
{
    *out = (struct bfs_fold){ .for_purge = for_purge };
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    rc = find_horizons(table, for_purge, out, err);
    out->died_by_seq = BFS_MIN(out->died_by_seq, died_by_seq);
    if (rc == 0)
        rc = list_candidates(table, out, err);
    bfs_table_unlock(table);
    if (rc == 0 && out->candidates.count > 0)
        rc = spare_recent_deaths(table, out, err);

    struct bfs_piece_reader reader = { .table = table };
    for (size_t i = 0; rc == 0 && i < out->candidates.count; i++) {
        struct bfs_fold_candidate *candidate = &out->candidates.items[i];
        rc = spare_unread_rows(out, candidate, &reader, err);
        out->rows += bfs_row_set_count(candidate->rows);
        if (rc == 0 && !bfs_map_put(&out->by_piece, bfs_fold_key(&candidate->piece), candidate))
            rc = bfs_err_memory(err);
    }
    bfs_piece_reader_free(&reader);
    if (rc == 0 && for_purge && out->unread_rows > 0)
        rc = bfs_err_set(err, -EBUSY,
                         "the consumer '%s' has yet to commit rows that would be erased; let it "
                         "catch up, or rmdir it, and purge again",
                         out->consumer.data);
    return rc;
}
