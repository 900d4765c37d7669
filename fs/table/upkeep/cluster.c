/* table->merging is held from the plan to the commit. Only an upsert deletes rows without it, and a
 * table with a primary key is never clustered, so the sources' dead rows stay as planned. */
#include "fs/table/upkeep/cluster.h"

#include "fs/table/cancel.h"
#include "fs/table/commit.h"
#include "fs/table/upkeep/cluster_sort.h"
#include "layout/base/clock.h"

/* NULL if its partition was dropped while it was sorted. */
static struct bfs_lane *lane_of(const struct bfs_cluster_task *task)
{
    return task->sources.pieces.items[0].piece->lane;
}

static void put_task(struct bfs_commit *commit, const struct bfs_cluster_task *task, uint64_t mark)
{
    for (size_t i = 0; i < task->sources.pieces.count; i++)
        bfs_commit_delete(commit, BFS_RECORD_PIECE, task->sources.pieces.items[i].piece->key);
    bfs_commit_put(commit, BFS_RECORD_LANE, task->sorted.items[0]->key,
                   &(struct bfs_lane_record){ commit->counters.seq });
    for (size_t i = 0; i < task->sorted.count; i++) {
        struct bfs_piece *piece = task->sorted.items[i];
        piece->record.clustering = mark;
        bfs_commit_put(commit, BFS_RECORD_PIECE, piece->key, &piece->record);
        if (piece->dead != NULL)
            bfs_commit_put_dead(commit, piece->key, piece->dead);
    }
}

static void adopt_task(struct bfs_table *table, const struct bfs_cluster_task *task)
{
    const struct bfs_selected *sources = task->sources.pieces.items;
    struct bfs_piece *newest = sources[0].piece;
    uint64_t died_seq = 0;
    for (size_t i = 0; i < task->sources.pieces.count; i++) {
        if (sources[i].piece->record.last_seq > newest->record.last_seq)
            newest = sources[i].piece;
        died_seq = BFS_MAX(died_seq, sources[i].piece->died_seq);
    }
    /* The first says where they go in the lane, and the newest where by seq. */
    struct bfs_piece *landmarks[] = { sources[0].piece, newest };
    lane_of(task)->generation = table->counters.seq;
    for (size_t i = 0; i < task->sorted.count; i++) {
        task->sorted.items[i]->died_seq = died_seq;
        bfs_contents_insert_before(&table->contents, landmarks, BFS_COUNT(landmarks),
                                   task->sorted.items[i]);
    }
    for (size_t i = 0; i < task->sources.pieces.count; i++)
        bfs_contents_remove_piece(&table->contents, sources[i].piece);
}

static int commit_tasks(struct bfs_table *table, const struct bfs_definition *definition,
                        const struct bfs_cluster_plan *plan, struct bfs_err *err)
{
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    /* It was turned off meanwhile, and write order may have been promised again. */
    if (!table->definition->config.clustering.enabled) {
        bfs_table_unlock(table);
        return 0;
    }
    struct bfs_commit commit;
    bfs_commit_begin(&commit, table, err);
    bfs_counters_advance(&commit.counters);
    uint64_t mark = bfs_cluster_mark(definition, commit.counters.seq);
    for (size_t i = 0; i < plan->tasks.count; i++) {
        if (lane_of(&plan->tasks.items[i]) != NULL)
            put_task(&commit, &plan->tasks.items[i], mark);
    }
    rc = bfs_commit_end(&commit);
    for (size_t i = 0; rc == 0 && i < plan->tasks.count; i++) {
        if (lane_of(&plan->tasks.items[i]) != NULL)
            adopt_task(table, &plan->tasks.items[i]);
    }
    table->measure_wanted = table->merge_wanted = true;
    bfs_table_unlock(table);
    return rc;
}

/* The caller releases *definition. */
static int make_plan(struct bfs_table *table, struct bfs_cluster_plan *plan,
                     struct bfs_definition **definition, struct bfs_err *err)
{
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    *definition = bfs_definition_retain(table->definition);
    plan->due_us = INT64_MAX;
    if (table->definition->config.clustering.enabled)
        rc = bfs_cluster_plan(plan, &table->contents, table->definition, err);
    if (rc == 0 && plan->tasks.count == 0 && plan->mood != BFS_CLUSTER_FULL)
        table->clustering_due_us = plan->due_us;
    bfs_table_unlock(table);
    return rc;
}

/* Returns 1 if anything was planned. */
static int take_step(struct bfs_table *table, struct bfs_cluster_plan *plan, struct bfs_err *err)
{
    struct bfs_definition *definition = NULL;
    int rc = bfs_cancel_lock(&table->merging, err);
    if (rc < 0)
        return rc;
    rc = make_plan(table, plan, &definition, err);
    bool has_work = plan->tasks.count > 0;
    if (rc == 0 && has_work)
        rc = bfs_cluster_sort(table, definition, plan, err);
    if (rc == 0 && has_work)
        rc = commit_tasks(table, definition, plan, err);
    pthread_mutex_unlock(&table->merging);
    bfs_cluster_plan_free(plan);
    bfs_definition_release(definition);
    return rc < 0 ? rc : has_work;
}

static bool is_clustered(struct bfs_table *table)
{
    struct bfs_definition *definition = bfs_table_definition(table);
    bool enabled = definition->config.clustering.enabled;
    bfs_definition_release(definition);
    return enabled;
}

int bfs_table_cluster_step(struct bfs_table *table, struct bfs_err *err)
{
    if (bfs_clock_now_us() < table->clustering_due_us || !is_clustered(table))
        return 0;
    struct bfs_cluster_plan plan = { .mood = bfs_table_is_quiet(table) ? BFS_CLUSTER_QUIET
                                                                       : BFS_CLUSTER_BUSY };
    return take_step(table, &plan, err);
}

/* Each partition is visited once, so writers cannot keep it from ending. */
int bfs_table_cluster(struct bfs_table *table, struct bfs_err *err)
{
    struct bfs_cluster_plan plan = { .mood = BFS_CLUSTER_FULL };
    int rc;
    do {
        rc = take_step(table, &plan, err);
    } while (rc > 0);
    return rc;
}
