/* Rewrites the pieces of some files into fewer files, joining neighbours in a lane into one row
 * group. Rows keep their order, seq, time and offset, so no byte of a bucket file changes. The old
 * files go when their last reader does. */
#include "fs/table/commit.h"
#include "fs/table/filing.h"
#include "fs/table/merge_plan.h"
#include "fs/table/upkeep.h"

/* Neighbours in the sorted list of sources, and the piece that replaces them. */
struct join {
    size_t first;
    size_t count;
    struct bfs_piece *piece;
};

struct merge {
    struct bfs_table *table;
    struct bfs_definition *definition;
    bfs_piece_list sources;
    BFS_ARRAY(struct join) joins;
};

static bool can_follow(const struct bfs_piece *joined, const struct bfs_piece *last,
                       const struct bfs_piece *next)
{
    return last->next == next &&
           next->record.last_offset - joined->record.first_offset < BFS_PIECE_SPAN &&
           joined->record.rows + next->record.rows <= BFS_PIECE_ROWS &&
           joined->record.column_bytes + next->record.column_bytes <= BFS_PIECE_BYTES;
}

static void absorb(struct bfs_piece_record *joined, const struct bfs_piece_record *next)
{
    uint64_t next_dead = next->printed.key % (1 << BFS_PRINTED_DEAD_BITS);
    bool printed_alike = (joined->printed.key ^ next->printed.key) >> BFS_PRINTED_DEAD_BITS == 0;
    if (joined->printed.rows == joined->rows && printed_alike) {
        joined->printed.key += next_dead;
        joined->printed.rows += next->printed.rows;
        joined->printed.size_bytes += next->printed.size_bytes;
    }
    joined->rows += next->rows;
    joined->column_bytes += next->column_bytes;
    joined->first_offset = BFS_MIN(joined->first_offset, next->first_offset);
    joined->last_offset = BFS_MAX(joined->last_offset, next->last_offset);
    joined->first_seq = BFS_MIN(joined->first_seq, next->first_seq);
    joined->last_seq = BFS_MAX(joined->last_seq, next->last_seq);
    joined->last_us = BFS_MAX(joined->last_us, next->last_us);
}

static int absorb_dead(struct bfs_piece *joined, const struct bfs_piece *source,
                       struct bfs_err *err)
{
    size_t count = bfs_row_set_count(source->dead);
    if (count == 0)
        return 0;
    uint32_t *rows = reallocarray(NULL, count, sizeof(*rows));
    if (rows == NULL)
        return bfs_err_memory(err);
    bfs_row_set_list(source->dead, rows);
    for (size_t i = 0; i < count; i++)
        rows[i] += (uint32_t)(source->record.first_offset - joined->record.first_offset);
    struct bfs_row_set *before = joined->dead;
    int rc = bfs_row_set_with(before, rows, count, &joined->dead, err);
    bfs_row_set_release(before);
    free(rows);
    return rc;
}

static int plan_joins(struct merge *merge, struct bfs_err *err)
{
    BFS_SORT(&merge->sources, bfs_piece_compare);
    struct join *join = NULL;
    for (size_t i = 0; i < merge->sources.count; i++) {
        const struct bfs_piece *source = merge->sources.items[i];
        if (join != NULL && can_follow(join->piece, merge->sources.items[i - 1], source)) {
            absorb(&join->piece->record, &source->record);
            join->count++;
            continue;
        }
        struct bfs_piece *piece = BFS_RESERVE(&merge->joins, 1) ? bfs_piece_create() : NULL;
        if (piece == NULL)
            return bfs_err_memory(err);
        piece->key = source->key;
        piece->record = source->record;
        join = &merge->joins.items[merge->joins.count++];
        *join = (struct join){ i, 1, piece };
    }
    return 0;
}

static int begin_merge(struct merge *merge, enum bfs_merge_mood mood, struct bfs_err *err)
{
    int rc = bfs_table_lock(merge->table, err);
    if (rc < 0)
        return rc;
    merge->definition = bfs_definition_retain(merge->table->definition);
    rc = bfs_merge_plan(&merge->table->contents, mood, &merge->sources, err);
    if (rc == 0)
        rc = plan_joins(merge, err);
    bfs_table_unlock(merge->table);
    return rc;
}

static int write_joins(struct merge *merge, struct bfs_err *err)
{
    struct bfs_filing filing;
    int rc = bfs_filing_init(&filing, merge->table, merge->definition->schema, err);
    for (size_t i = 0; rc == 0 && i < merge->joins.count; i++) {
        const struct join *join = &merge->joins.items[i];
        rc = bfs_filing_add(&filing, merge->sources.items + join->first, join->count, err);
    }
    if (rc == 0)
        rc = bfs_filing_finish(&filing, err);
    for (size_t i = 0; rc == 0 && i < merge->joins.count; i++) {
        struct bfs_piece *piece = merge->joins.items[i].piece;
        bfs_filed_describe(&filing.filed.items[i], &piece->record);
        bfs_piece_move_to_file(piece, filing.filed.items[i].file);
    }
    bfs_filing_free(&filing);
    return rc;
}

/* Its sources may have been dropped while it was written. */
static bool is_still_wanted(const struct merge *merge, const struct join *join)
{
    for (size_t i = 0; i < join->count; i++) {
        if (merge->sources.items[join->first + i]->lane == NULL)
            return false;
    }
    return true;
}

static void put_join(struct bfs_commit *commit, const struct merge *merge, const struct join *join)
{
    for (size_t i = 1; i < join->count; i++)
        bfs_commit_delete(commit, BFS_RECORD_PIECE, merge->sources.items[join->first + i]->key);
    for (size_t i = 0; commit->rc == 0 && i < join->count; i++)
        commit->rc = absorb_dead(join->piece, merge->sources.items[join->first + i], commit->err);
    bfs_commit_put(commit, BFS_RECORD_PIECE, join->piece->key, &join->piece->record);
    bfs_commit_put_dead(commit, join->piece->key, join->piece->dead);
}

static void adopt_join(const struct merge *merge, const struct join *join)
{
    bfs_piece_note_stored(join->piece);
    bfs_contents_replace(&merge->table->contents, merge->sources.items + join->first, join->count,
                         join->piece);
}

static int commit_merge(const struct merge *merge, struct bfs_err *err)
{
    int rc = bfs_table_lock(merge->table, err);
    if (rc < 0)
        return rc;
    struct bfs_commit commit;
    bfs_commit_begin(&commit, merge->table, err);
    for (size_t i = 0; i < merge->joins.count; i++) {
        if (is_still_wanted(merge, &merge->joins.items[i]))
            put_join(&commit, merge, &merge->joins.items[i]);
    }
    rc = bfs_commit_end(&commit);
    for (size_t i = 0; rc == 0 && i < merge->joins.count; i++) {
        if (is_still_wanted(merge, &merge->joins.items[i]))
            adopt_join(merge, &merge->joins.items[i]);
    }
    merge->table->measure_wanted = true;
    bfs_table_unlock(merge->table);
    return rc;
}

/* Returns 1 if it merged anything. */
static int merge_once(struct bfs_table *table, enum bfs_merge_mood mood, struct bfs_err *err)
{
    struct merge merge = { .table = table };
    pthread_mutex_lock(&table->merging);
    int rc = begin_merge(&merge, mood, err);
    bool has_work = merge.joins.count > 0;
    if (rc == 0 && has_work)
        rc = write_joins(&merge, err);
    if (rc == 0 && has_work)
        rc = commit_merge(&merge, err);
    pthread_mutex_unlock(&table->merging);

    for (size_t i = 0; i < merge.joins.count; i++)
        bfs_piece_release(merge.joins.items[i].piece);
    free(merge.joins.items);
    bfs_piece_list_free(&merge.sources);
    bfs_definition_release(merge.definition);
    return rc < 0 ? rc : has_work;
}

int bfs_table_merge_step(struct bfs_table *table, struct bfs_err *err)
{
    if (!atomic_exchange(&table->merge_wanted, false))
        return 0;
    bool quiet = bfs_table_is_quiet(table);
    int rc = merge_once(table, quiet ? BFS_MERGE_QUIET : BFS_MERGE_BUSY, err);
    if (rc != 0 || !quiet)
        table->merge_wanted = true;
    return rc;
}

int bfs_table_compact(struct bfs_table *table, struct bfs_err *err)
{
    int rc = bfs_table_flush(table, err);
    if (rc < 0)
        return rc;
    do {
        rc = merge_once(table, BFS_MERGE_THOROUGH, err);
    } while (rc > 0);
    return rc;
}
