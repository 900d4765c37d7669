/* table.log.ttl. Removing rows replaces their bucket files, so it waits until the oldest is some
 * way past its time, a tenth of the TTL or an hour, and then removes all that are past theirs. */
#include "fs/table/lake/lake_marks.h"
#include "fs/table/upkeep/rewrite.h"
#include "fs/table/upkeep/upkeep.h"
#include "layout/base/clock.h"

#define LONGEST_GRACE_US (3600 * BFS_SECOND_US)

struct survey {
    int64_t cutoff_us;
    bool is_due;
    bool needs_flush;
};

static struct survey survey_locked(struct bfs_table *table)
{
    int64_t now_us = bfs_clock_now_us();
    int64_t ttl_us = table->definition->config.ttl_ms * 1000;
    struct survey survey = { .cutoff_us = now_us - ttl_us };
    if (ttl_us <= 0) {
        table->expiry_due_us = INT64_MAX;
        return survey;
    }
    int64_t oldest_us = now_us;
    for (const struct bfs_piece *piece = table->contents.newest; piece != NULL;
         piece = piece->older) {
        if (bfs_lake_awaits_piece(table, piece))
            continue; /* a round makes it due again */
        oldest_us = BFS_MIN(oldest_us, piece->record.first_us);
        survey.needs_flush |= piece->file == NULL && piece->record.first_us < survey.cutoff_us;
    }
    table->expiry_due_us = oldest_us + ttl_us + BFS_MIN(ttl_us / 10, LONGEST_GRACE_US);
    survey.is_due = table->expiry_due_us <= now_us;
    return survey;
}

static int plan_expiry(struct bfs_table *table, void *context, struct bfs_rewrite *plan,
                       struct bfs_err *err)
{
    (void)context;
    struct survey survey = survey_locked(table); /* again, in case the TTL was just raised */
    uint64_t size_bytes = 0;
    int rc = 0;
    plan->expire_before_us = survey.cutoff_us;
    struct bfs_piece *piece = survey.is_due ? table->contents.newest : NULL;
    for (; rc == 0 && piece != NULL && plan->sources.count < BFS_REWRITE_PIECES;
         piece = piece->older) {
        bool is_wholly_past = piece->record.last_us < survey.cutoff_us;
        if (piece->file == NULL || piece->record.first_us >= survey.cutoff_us ||
            bfs_lake_awaits_piece(table, piece) ||
            (!is_wholly_past && size_bytes >= BFS_REWRITE_BYTES))
            continue;
        size_bytes += is_wholly_past ? 0 : piece->record.column_bytes;
        rc = bfs_piece_list_add(&plan->sources, piece, err);
    }
    return rc;
}

int bfs_table_ttl_step(struct bfs_table *table, struct bfs_err *err)
{
    if (bfs_clock_now_us() < table->expiry_due_us)
        return 0;
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    struct survey survey = survey_locked(table);
    bfs_table_unlock(table);
    if (survey.is_due && survey.needs_flush)
        rc = bfs_table_flush(table, err);
    return rc < 0 || !survey.is_due ? rc : bfs_rewrite(table, plan_expiry, NULL, err);
}
