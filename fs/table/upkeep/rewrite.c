#include "fs/table/upkeep/rewrite.h"

#include "fs/table/cancel.h"
#include "fs/table/commit.h"
#include "fs/table/lake/lake_marks.h"
#include "fs/table/read/selection.h"
#include "fs/table/upkeep/filing.h"
#include "fs/table/upkeep/fold.h"

/* Neighbours in the sorted list of sources, and the piece that replaces them. */
struct join {
    size_t first;
    size_t count;
    struct bfs_piece *piece;     /* has no rows if all are left out */
    struct bfs_row_set *removed; /* the offsets left out, unless that is all of them */
    bool changes_bytes;
};

struct rewriting {
    struct bfs_table *table;
    struct bfs_definition *definition;
    struct bfs_rewrite plan;
    BFS_ARRAY(struct join) joins;
    bfs_row_list kept;
    bfs_row_list removed;
};

static bool can_follow(const struct bfs_piece *joined, const struct bfs_piece *last,
                       const struct bfs_piece *next)
{
    return last->next == next && last->record.clustering == 0 && next->record.clustering == 0 &&
           next->record.last_offset - joined->record.first_offset < BFS_PIECE_SPAN &&
           joined->record.rows + next->record.rows <= BFS_PIECE_ROWS &&
           joined->record.column_bytes + next->record.column_bytes <= BFS_PIECE_BYTES;
}

static void absorb(struct bfs_piece_record *joined, const struct bfs_piece_record *next)
{
    bool printed_alike = (joined->printed.key ^ next->printed.key) >> BFS_PRINTED_DEAD_BITS == 0;
    if (joined->printed.rows == joined->rows && printed_alike) {
        joined->printed.key += next->printed.key % (1 << BFS_PRINTED_DEAD_BITS);
        joined->printed.rows += next->printed.rows;
        joined->printed.size_bytes += next->printed.size_bytes;
    }
    joined->rows += next->rows;
    joined->column_bytes += next->column_bytes;
    joined->last_offset = next->last_offset;
    joined->last_seq = next->last_seq;
    joined->last_us = next->last_us;
}

static int plan_joins(struct rewriting *rewriting, struct bfs_err *err)
{
    bfs_piece_list *sources = &rewriting->plan.sources;
    BFS_SORT(sources, bfs_piece_compare);
    struct join *join = NULL;
    for (size_t i = 0; i < sources->count; i++) {
        const struct bfs_piece *source = sources->items[i];
        if (join != NULL && can_follow(join->piece, sources->items[i - 1], source)) {
            absorb(&join->piece->record, &source->record);
            join->count++;
            continue;
        }
        struct bfs_piece *piece = BFS_RESERVE(&rewriting->joins, 1) ? bfs_piece_create() : NULL;
        if (piece == NULL)
            return bfs_err_memory(err);
        piece->key = source->key;
        piece->record = source->record;
        join = &rewriting->joins.items[rewriting->joins.count++];
        *join = (struct join){ .first = i, .count = 1, .piece = piece };
    }
    return 0;
}

static struct bfs_piece *const *sources_of(const struct rewriting *rewriting,
                                           const struct join *join)
{
    return rewriting->plan.sources.items + join->first;
}

/* Sorts one source's rows, which are in the batch from first_row on, into kept and removed. */
static void judge_rows(struct rewriting *rewriting, struct join *join, struct bfs_piece *source,
                       const struct bfs_history *history, uint32_t first_row)
{
    struct bfs_piece_record *record = &join->piece->record;
    const struct bfs_row_set *folded = bfs_fold_rows_of(rewriting->plan.fold, source);
    for (uint32_t row = first_row; row < first_row + source->record.rows; row++) {
        uint64_t offset = (uint64_t)history->offsets[row];
        bool expires = history->times_us[row] < rewriting->plan.expire_before_us;
        join->changes_bytes |= expires;
        if (expires || bfs_row_set_has(folded, (uint32_t)(offset - source->record.first_offset))) {
            rewriting->removed.items[rewriting->removed.count++] =
                (uint32_t)(offset - record->first_offset);
        } else {
            record->first_us = BFS_MIN(record->first_us, history->times_us[row]);
            rewriting->kept.items[rewriting->kept.count++] = row;
        }
    }
}

/* Takes the rows that are left out from the batch, and from the join's record. */
static int leave_out(struct rewriting *rewriting, struct join *join, struct bfs_batch *batch,
                     struct bfs_err *err)
{
    struct bfs_piece_record *record = &join->piece->record;
    struct bfs_history history = bfs_history_of(batch);
    rewriting->kept.count = rewriting->removed.count = 0;
    if (!BFS_RESERVE(&rewriting->kept, batch->rows) ||
        !BFS_RESERVE(&rewriting->removed, batch->rows))
        return bfs_err_memory(err);
    record->first_us = record->last_us;
    for (uint32_t i = 0, row = 0; i < join->count;
         row += sources_of(rewriting, join)[i++]->record.rows)
        judge_rows(rewriting, join, sources_of(rewriting, join)[i], &history, row);
    if (rewriting->removed.count == 0)
        return 0;
    record->column_bytes = record->column_bytes * rewriting->kept.count / record->rows;
    record->rows = rewriting->kept.count;
    record->printed = (struct bfs_printed_length){ 0 };
    bfs_batch_keep(batch, rewriting->kept.items, rewriting->kept.count);
    return bfs_row_set_with(NULL, rewriting->removed.items, rewriting->removed.count,
                            &join->removed, err);
}

static int write_join(struct rewriting *rewriting, struct join *join, struct bfs_filing *filing,
                      struct bfs_err *err)
{
    if (join->piece->record.last_us < rewriting->plan.expire_before_us) {
        join->piece->record.rows = 0;
        join->changes_bytes = true;
        return 0;
    }
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < join->count; i++)
        rc = bfs_filing_read(filing, sources_of(rewriting, join)[i], err);
    if (rc == 0)
        rc = leave_out(rewriting, join, &filing->batch, err);
    return rc < 0 || filing->batch.rows == 0 ? rc : bfs_filing_write(filing, err);
}

static int write_joins(struct rewriting *rewriting, struct bfs_err *err)
{
    struct bfs_filing filing;
    int rc = bfs_filing_init(&filing, rewriting->table, rewriting->definition, err);
    for (size_t i = 0; rc == 0 && i < rewriting->joins.count; i++)
        rc = write_join(rewriting, &rewriting->joins.items[i], &filing, err);
    if (rc == 0)
        rc = bfs_filing_finish(&filing, err);
    const struct bfs_filed *filed = filing.filed.items;
    for (size_t i = 0; rc == 0 && i < rewriting->joins.count; i++) {
        struct bfs_piece *piece = rewriting->joins.items[i].piece;
        if (piece->record.rows == 0)
            continue;
        bfs_filed_describe(filed, &piece->record);
        bfs_piece_move_to_file(piece, filed++->file);
    }
    bfs_filing_free(&filing);
    return rc;
}

/* Its partition may have been dropped while it was written. */
static bool is_still_wanted(const struct rewriting *rewriting, const struct join *join)
{
    return sources_of(rewriting, join)[0]->lane != NULL;
}

/* At the commit, since rows may have died while it was written. */
static int carry_dead_rows(struct rewriting *rewriting, const struct join *join,
                           struct bfs_err *err)
{
    bfs_row_list *dead = &rewriting->kept;
    dead->count = 0;
    for (size_t i = 0; i < join->count; i++) {
        const struct bfs_piece *source = sources_of(rewriting, join)[i];
        size_t count = bfs_row_set_count(source->dead);
        if (!BFS_RESERVE(dead, count + 1))
            return bfs_err_memory(err);
        uint32_t *rows = dead->items + dead->count;
        bfs_row_set_list(source->dead, rows);
        for (size_t j = 0; j < count; j++) {
            uint32_t row = rows[j] + (uint32_t)(source->record.first_offset -
                                                join->piece->record.first_offset);
            if (!bfs_row_set_has(join->removed, row))
                dead->items[dead->count++] = row;
        }
    }
    return dead->count == 0
               ? 0
               : bfs_row_set_with(NULL, dead->items, dead->count, &join->piece->dead, err);
}

static void put_join(struct bfs_commit *commit, struct rewriting *rewriting,
                     const struct join *join)
{
    const struct bfs_piece *piece = join->piece;
    for (size_t i = 0; i < join->count; i++) {
        const struct bfs_piece *source = sources_of(rewriting, join)[i];
        bfs_commit_delete(commit, BFS_RECORD_PIECE, source->key);
        commit->deleted_rows += bfs_piece_live_rows(source); /* less those that stay, below */
    }
    if (join->changes_bytes)
        bfs_commit_put(commit, BFS_RECORD_LANE, piece->key,
                       &(struct bfs_lane_record){ commit->counters.seq });
    if (piece->record.rows == 0 || commit->rc < 0)
        return;
    commit->rc = carry_dead_rows(rewriting, join, commit->err);
    commit->deleted_rows -= bfs_piece_live_rows(piece);
    bfs_commit_put(commit, BFS_RECORD_PIECE, piece->key, &piece->record);
    if (piece->dead != NULL)
        bfs_commit_put_dead(commit, piece->key, piece->dead);
}

static void adopt_join(const struct rewriting *rewriting, const struct join *join)
{
    struct bfs_table *table = rewriting->table;
    struct bfs_piece *const *sources = sources_of(rewriting, join);
    if (join->changes_bytes)
        sources[0]->lane->generation = table->counters.seq;
    bfs_piece_note_stored(join->piece);
    if (join->piece->record.rows > 0)
        bfs_contents_insert_before(&table->contents, sources, join->count, join->piece);
    for (size_t i = 0; i < join->count; i++)
        bfs_contents_remove_piece(&table->contents, sources[i]);
}

static int commit_joins(struct rewriting *rewriting, struct bfs_err *err)
{
    struct bfs_table *table = rewriting->table;
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    if (rewriting->plan.fold != NULL)
        rc = bfs_fold_is_overtaken(table, rewriting->plan.fold, err);
    if (rc != 0) {
        bfs_table_unlock(table);
        return rc;
    }
    struct bfs_commit commit;
    table->is_vacuuming = rewriting->plan.fold != NULL;
    bfs_commit_begin(&commit, table, err);
    commit.is_expiry = commit.changes_past = rewriting->plan.expire_before_us != 0;
    if (commit.is_expiry) {
        bfs_counters_advance(&commit.counters);
        bfs_lake_note_expiry(&commit, BFS_LAKE_EXPIRED_ROWS);
    }
    for (size_t i = 0; i < rewriting->joins.count; i++) {
        if (is_still_wanted(rewriting, &rewriting->joins.items[i]))
            put_join(&commit, rewriting, &rewriting->joins.items[i]);
    }
    rc = bfs_commit_end(&commit);
    table->is_vacuuming = false;
    for (size_t i = 0; rc == 0 && i < rewriting->joins.count; i++) {
        if (is_still_wanted(rewriting, &rewriting->joins.items[i]))
            adopt_join(rewriting, &rewriting->joins.items[i]);
    }
    if (rc == 0 && rewriting->plan.fold != NULL)
        bfs_fold_tell_followers(table, rewriting->plan.fold);
    table->measure_wanted = table->merge_wanted = true;
    bfs_table_unlock(table);
    return rc;
}

static int plan(struct rewriting *rewriting, bfs_rewrite_planner *planner, void *context,
                struct bfs_err *err)
{
    int rc = bfs_table_lock(rewriting->table, err);
    if (rc < 0)
        return rc;
    rewriting->definition = bfs_definition_retain(rewriting->table->definition);
    rc = planner(rewriting->table, context, &rewriting->plan, err);
    if (rc == 0)
        rc = plan_joins(rewriting, err);
    bfs_table_unlock(rewriting->table);
    return rc;
}

int bfs_rewrite(struct bfs_table *table, bfs_rewrite_planner *planner, void *context,
                struct bfs_err *err)
{
    struct rewriting rewriting = { .table = table };
    int rc = bfs_cancel_lock(&table->merging, err);
    if (rc < 0)
        return rc;
    rc = plan(&rewriting, planner, context, err);
    bool has_work = rewriting.joins.count > 0;
    if (rc == 0 && has_work)
        rc = write_joins(&rewriting, err);
    if (rc == 0 && has_work)
        rc = commit_joins(&rewriting, err);
    pthread_mutex_unlock(&table->merging);

    for (size_t i = 0; i < rewriting.joins.count; i++) {
        bfs_piece_release(rewriting.joins.items[i].piece);
        bfs_row_set_release(rewriting.joins.items[i].removed);
    }
    free(rewriting.joins.items);
    free(rewriting.kept.items);
    free(rewriting.removed.items);
    bfs_piece_list_free(&rewriting.plan.sources);
    bfs_definition_release(rewriting.definition);
    return rc < 0 ? rc : has_work;
}
