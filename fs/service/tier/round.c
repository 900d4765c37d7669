#include "fs/service/tier/round.h"

#include <inttypes.h>

#include "fs/service/tier/steps.h"
#include "fs/table/catalog/lake_formats.h"
#include "fs/table/clock_watch.h"
#include "fs/table/lake/lake_hooks.h"
#include "fs/table/lake/lake_marks.h"
#include "layout/base/clock.h"

#define REBUILD "move the lake table away to have it written anew"

static bool keeps_history(struct bfs_table *table)
{
    struct bfs_definition *definition = bfs_table_definition(table);
    bool keeps = definition->config.lake.keeps_history;
    bfs_definition_release(definition);
    return keeps;
}

static int check_position(const struct bfs_link *link, const struct bfs_lake_marks *marks,
                          struct bfs_err *err)
{
    uint64_t seq = link->position.seq;
    if (seq == 0 && marks->position_seq > 0 && keeps_history(link->table))
        return bfs_err_set(err, -ESTALE,
                           "the lake table is missing, and one written anew would lack the expired "
                           "partitions; put it back, or set "
                           "table.datalake.historical-partition.enabled to false");
    if (seq > 0 && seq < marks->position_seq)
        return bfs_err_set(err, -ESTALE,
                           "the lake table has gone back from seq %" PRIu64 " to %" PRIu64
                           "; restore its later state, or " REBUILD,
                           marks->position_seq, seq);
    if (seq > marks->offered_seq)
        return bfs_err_set(err, -ESTALE,
                           "the lake table has rows up to seq %" PRIu64
                           " that this store never gave it, so the store is an older copy; use the "
                           "newer one, or " REBUILD,
                           seq);
    return 0;
}

/* Returns 1 if the lake has a commit that the store never got to record. */
static int reconcile(const struct bfs_link *link, struct bfs_lake_marks *marks, struct bfs_err *err)
{
    int rc = check_position(link, marks, err);
    if (rc < 0)
        return rc;
    if (link->position.seq == marks->position_seq)
        return 0;
    if (link->position.seq == 0) {
        *marks = (struct bfs_lake_marks){ .offered_seq = marks->offered_seq };
        return 0;
    }
    marks->position_seq = marks->tiered_seq = link->position.seq;
    marks->committed_us = link->lake->snapshot_ms * 1000;
    return 1;
}

/* Starting from the beginning would then repeat rows. */
static int check_position_not_lost(struct bfs_link *link, struct bfs_err *err)
{
    if (link->position.stem.commit > 0 || link->lake->snapshot_id == 0)
        return 0;
    struct bfs_inventory inventory = { 0 };
    int rc = bfs_inventory_take(link, &inventory, err);
    bool may_have_rows = inventory.own.count > 0 ||
                         (inventory.foreign != NULL && !link->definition->config.lake.is_shared);
    bfs_inventory_free(&inventory);
    if (rc < 0 || !may_have_rows)
        return rc;
    return bfs_err_set(err, -ESTALE,
                       "the lake table has rows but not %s, so another engine has removed that; "
                       "restore it, or " REBUILD,
                       link->position_note);
}

static int commit_delta(struct bfs_link *link, const struct bfs_delta *delta, struct bfs_err *err)
{
    struct bfs_inventory inventory = { 0 };
    struct bfs_proposal proposal;
    bfs_proposal_init(&proposal, link);
    int rc = 0;
    if (link->position.seq > 0 && bfs_delta_needs_removals(link, delta)) {
        rc = bfs_inventory_take(link, &inventory, err);
        if (rc == 0)
            rc = bfs_propose_removals(&proposal, delta, &inventory, err);
    }
    if (rc == 0)
        rc = bfs_propose_rows(&proposal, delta, err);
    if (rc == 0 && !bfs_proposal_is_empty(&proposal))
        rc = bfs_proposal_commit(&proposal, delta->until_seq, err);
    bfs_proposal_free(&proposal);
    bfs_inventory_free(&inventory);
    return rc;
}

static int commit_no_files(struct bfs_link *link, bool forgets_past, struct bfs_err *err)
{
    struct bfs_proposal proposal;
    bfs_proposal_init(&proposal, link);
    proposal.keeps_rows = true;
    proposal.forgets_past = forgets_past;
    int rc = bfs_proposal_commit(&proposal, link->position.seq, err);
    bfs_proposal_free(&proposal);
    return rc;
}

static int define(struct bfs_link *link, struct bfs_definition *definition, struct bfs_err *err)
{
    if (!definition->config.lake.enabled ||
        bfs_config_lake_format(&definition->config) != link->format)
        return bfs_err_set(err, -ECANCELED, "the table's lake was switched off meanwhile");
    int rc = bfs_link_define(link, definition, err);
    return rc == 0 && link->lake->wants_commit && link->position.seq > 0
               ? commit_no_files(link, false, err)
               : rc;
}

static int tier(struct bfs_link *link, struct bfs_lake_marks marks, struct bfs_err *err)
{
    struct bfs_delta delta = { 0 };
    int rc = bfs_delta_take(link->table, marks.tiered_seq, &delta, err);
    if (rc == 0)
        rc = define(link, delta.definition, err);
    if (rc == 0)
        rc = check_position_not_lost(link, err);
    marks.offered_seq = BFS_MAX(marks.offered_seq, delta.until_seq);
    if (rc == 0 && link->position.seq != marks.position_seq)
        rc = bfs_err_set(err, -EBUSY,
                         "an earlier commit landed late; the next round goes on from it");
    if (rc == 0)
        rc = bfs_lake_marks_set(link->table, marks, err);
    if (rc == 0)
        rc = commit_delta(link, &delta, err);
    if (link->position.seq != marks.position_seq)
        marks.committed_us = bfs_clock_now_us();
    marks.position_seq = link->position.seq;
    marks.tiered_seq = delta.until_seq;
    marks.added_rows = delta.added_rows;
    bfs_delta_free(&delta);
    return rc < 0 ? rc : bfs_lake_marks_set(link->table, marks, err);
}

static int compact(struct bfs_link *link, bool for_purge, struct bfs_err *err)
{
    struct bfs_inventory inventory = { 0 };
    struct bfs_proposal proposal;
    bfs_proposal_init(&proposal, link);
    int rc = bfs_inventory_take(link, &inventory, err);
    if (rc == 0)
        rc = bfs_propose_compaction(&proposal, &inventory, for_purge, err);
    if (rc == 0 && !bfs_proposal_is_empty(&proposal))
        rc = bfs_proposal_commit(&proposal, link->position.seq, err);
    bfs_proposal_free(&proposal);
    bfs_inventory_free(&inventory);
    return rc;
}

/* Returns how many snapshots went. */
static int expire(struct bfs_link *link, const struct bfs_lake_retention *retention,
                  struct bfs_shown *holder, struct bfs_err *err)
{
    int rc = link->format->expire(link->lake, retention, holder, err);
    for (unsigned tries = 1; rc == -EAGAIN; tries++) {
        rc = bfs_link_prepare_retry(link, tries, err);
        if (rc == 0)
            rc = link->format->expire(link->lake, retention, holder, err);
    }
    return rc;
}

/* The lake keeps its snapshots for as long as the table keeps its own. */
static int expire_old(struct bfs_link *link, struct bfs_sweeper *sweeper, struct bfs_err *err)
{
    const struct bfs_config *config = &link->definition->config;
    struct bfs_stem_text writer = bfs_stem_writer(link->position.stem);
    int64_t now_us;
    if (!bfs_clock_watch_allows_expiry(bfs_table_store(link->table), &now_us))
        return 0;
    struct bfs_lake_retention retention = {
        .before_ms = now_us / 1000 - config->snapshots.retained_ms,
        .fewest = config->snapshots.fewest,
        .most = config->snapshots.most,
        .only_writer = config->lake.is_shared ? writer.text : NULL,
    };
    struct bfs_shown holder;
    int rc = expire(link, &retention, &holder, err);
    sweeper->may_have_expired |= rc != 0;
    return BFS_MIN(rc, 0);
}

static int keep_up(struct bfs_link *link, struct bfs_sweeper *sweeper, struct bfs_err *err)
{
    bool compacts = link->definition->config.lake.compacts;
    bool expires = link->definition->config.lake.expires_snapshots;
    if (link->position.seq == 0)
        return 0;
    int rc = compacts ? compact(link, false, err) : 0;
    return rc == 0 && expires ? expire_old(link, sweeper, err) : rc;
}

/* Manifests go too, since the bounds of a file's columns are values of its rows. */
static int erase(struct bfs_link *link, struct bfs_err *err)
{
    const struct bfs_lake_retention only_current = { INT64_MAX, 1, 1, NULL };
    struct bfs_shown holder = { "" };
    int rc = compact(link, true, err);
    if (rc == 0)
        rc = commit_no_files(link, true, err);
    if (rc == 0)
        rc = expire(link, &only_current, &holder, err);
    if (rc >= 0)
        rc = bfs_sweep_at_once(link, err);
    if (rc == 0 && holder.text[0] != '\0')
        return bfs_err_set(err, -EBUSY,
                           "'%s' in the lake table holds an old snapshot; remove it there, and "
                           "purge again",
                           holder.text);
    return rc;
}

static int check(struct bfs_link *link, struct bfs_err *err)
{
    struct bfs_definition *definition = bfs_table_definition(link->table);
    int rc = define(link, definition, err);
    bfs_definition_release(definition);
    return rc;
}

static int refuse_purge_while_off(const struct bfs_link *link, struct bfs_err *err)
{
    return bfs_err_set(err, -EBUSY,
                       "%s/%s still has this table's rows; switch the lake on again, or remove "
                       "that, and purge again",
                       link->lake->warehouse->url, link->lake->folder);
}

int bfs_round_run(struct bfs_link *link, enum bfs_round_kind kind, struct bfs_sweeper *sweeper,
                  struct bfs_err *err)
{
    if (kind == BFS_ROUND_PURGE && !bfs_table_has_lake(link->table))
        return link->position.seq == 0 ? 0 : refuse_purge_while_off(link, err);
    struct bfs_lake_marks marks = bfs_lake_marks_of(link->table);
    int rc = reconcile(link, &marks, err);
    if (rc < 0)
        return rc;
    /* Only a full round can tell how many rows a commit that it did not see had. */
    bool moves_rows = kind != BFS_ROUND_CHECK || rc > 0;
    marks.has_begun = true;
    rc = bfs_lake_marks_set(link->table, marks, err);
    if (rc == 0)
        rc = moves_rows ? tier(link, marks, err) : check(link, err);
    if (rc == 0 && kind == BFS_ROUND_PURGE)
        return link->position.seq == 0 ? 0 : erase(link, err);
    if (rc == 0 && kind == BFS_ROUND_TIER)
        rc = keep_up(link, sweeper, err);
    return rc < 0 ? rc : bfs_sweep(link, sweeper, err);
}
