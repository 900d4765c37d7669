#include "fs/table/upkeep/flusher.h"

#include "fs/table/crew.h"
#include "fs/table/log/space.h"
#include "fs/table/report.h"
#include "fs/table/state.h"
#include "fs/table/upkeep/upkeep.h"
#include "fs/table/worker.h"
#include "layout/base/clock.h"

enum {
    CHECK_INTERVAL_MS = 1000,
    FLUSH_AGE_MS = 60000,
};

struct bfs_flusher {
    struct bfs_store *store;
    struct bfs_worker *flushing;
    struct bfs_worker *syncing;
    struct bfs_worker *writing_back;
    bool sync_failure_reported; /* used by the syncing thread alone */

    pthread_mutex_t lock; /* protects all below */
    pthread_cond_t room_changed;
    int failure; /* of the last flush */
    struct bfs_err failure_reason;
};

bool bfs_flusher_is_under_pressure(const struct bfs_store *store)
{
    return store->unflushed_bytes >= store->options.memory_bytes / 4;
}

static bool is_full(const struct bfs_store *store)
{
    return store->unflushed_bytes + store->cached_key_bytes >=
           bfs_budget_unflushed_bytes(&store->options);
}

/* One old row would otherwise keep all that other tables have logged since. */
static bool log_is_long(struct bfs_store *store)
{
    struct bfs_log_positions positions = bfs_log_positions(store->log, NULL);
    return positions.end - positions.needed > (uint64_t)store->options.memory_bytes;
}

static struct bfs_table *choose_table(struct bfs_store *store, const struct bfs_table_list *tables)
{
    struct bfs_table *largest = NULL;
    struct bfs_table *oldest = NULL;
    for (size_t i = 0; i < tables->count; i++) {
        struct bfs_table *table = tables->items[i];
        if (table->unflushed_bytes == 0)
            continue;
        if (largest == NULL || table->unflushed_bytes > largest->unflushed_bytes)
            largest = table;
        if (oldest == NULL || table->unflushed_since_ms < oldest->unflushed_since_ms)
            oldest = table;
    }
    if (oldest == NULL)
        return NULL;
    if (bfs_clock_steady_ms() - oldest->unflushed_since_ms >= FLUSH_AGE_MS || log_is_long(store))
        return oldest;
    return bfs_flusher_is_under_pressure(store) ? largest : NULL;
}

static void note_outcome(struct bfs_flusher *flusher, struct bfs_table *table, int rc,
                         struct bfs_err *err)
{
    if (rc < 0)
        bfs_err_wrap(err, "cannot flush");
    pthread_mutex_lock(&flusher->lock);
    bool is_news = rc < 0 && rc != flusher->failure;
    flusher->failure = rc;
    if (rc < 0)
        flusher->failure_reason = *err;
    pthread_cond_broadcast(&flusher->room_changed);
    pthread_mutex_unlock(&flusher->lock);
    if (is_news)
        bfs_report(flusher->store, table, NULL, err);
}

/* One is left to the writers, unless they are waiting for this flush. */
static size_t spare_processors(const struct bfs_store *store)
{
    return bfs_crew_processors() - !is_full(store);
}

static enum bfs_worker_next flush_step(void *context)
{
    struct bfs_flusher *flusher = context;
    struct bfs_table_list tables = { 0 };
    struct bfs_err err;
    bfs_space_tend(flusher->store);
    if (flusher->store->unflushed_bytes == 0)
        return BFS_WORKER_WAIT;
    int rc = bfs_catalog_list(flusher->store, &tables, &err);
    struct bfs_table *table = choose_table(flusher->store, &tables);
    if (table != NULL)
        rc = bfs_table_flush_on(table, spare_processors(flusher->store), &err);
    if (table != NULL && table->dropped)
        rc = 0;
    if (table != NULL || rc < 0)
        note_outcome(flusher, table, rc, &err);
    bfs_table_list_free(&tables);
    if (rc < 0)
        return BFS_WORKER_BACK_OFF;
    return table != NULL ? BFS_WORKER_AGAIN : BFS_WORKER_WAIT;
}

static enum bfs_worker_next sync_step(void *context)
{
    struct bfs_flusher *flusher = context;
    struct bfs_err err;
    if (bfs_store_sync(flusher->store, &err) < 0 && !flusher->sync_failure_reported) {
        flusher->sync_failure_reported = true;
        bfs_report(flusher->store, NULL, NULL, &err);
    }
    return BFS_WORKER_WAIT;
}

static enum bfs_worker_next writeback_step(void *context)
{
    bfs_log_start_writeback(context);
    return BFS_WORKER_WAIT;
}

int bfs_flusher_start(struct bfs_store *store, struct bfs_err *err)
{
    struct bfs_flusher *flusher = store->flusher = calloc(1, sizeof(*flusher));
    if (flusher == NULL)
        return bfs_err_memory(err);
    flusher->store = store;
    pthread_mutex_init(&flusher->lock, NULL);
    pthread_cond_init(&flusher->room_changed, NULL);
    if (store->options.read_only || store->options.salvage != NULL)
        return 0;
    int rc =
        bfs_worker_start("flush", CHECK_INTERVAL_MS, flush_step, flusher, &flusher->flushing, err);
    if (rc == 0)
        rc = bfs_worker_start("sync", store->options.sync_interval_ms, sync_step, flusher,
                              &flusher->syncing, err);
    if (rc == 0)
        rc = bfs_worker_start("writeback", FLUSH_AGE_MS, writeback_step, store->log,
                              &flusher->writing_back, err);
    return rc;
}

void bfs_flusher_stop(struct bfs_flusher *flusher)
{
    if (flusher == NULL)
        return;
    bfs_worker_stop(flusher->flushing);
    bfs_worker_stop(flusher->syncing);
    bfs_worker_stop(flusher->writing_back);
    flusher->flushing = flusher->syncing = flusher->writing_back = NULL;
}

void bfs_flusher_free(struct bfs_flusher *flusher)
{
    if (flusher == NULL)
        return;
    pthread_mutex_destroy(&flusher->lock);
    pthread_cond_destroy(&flusher->room_changed);
    free(flusher);
}

static int wait_for_memory(struct bfs_flusher *flusher, struct bfs_err *err)
{
    if (flusher->store->options.read_only)
        return bfs_store_check_writable(flusher->store, err);
    if (!is_full(flusher->store))
        return 0;
    bfs_worker_wake(flusher->flushing);
    pthread_mutex_lock(&flusher->lock);
    while (is_full(flusher->store) && flusher->failure == 0)
        pthread_cond_wait(&flusher->room_changed, &flusher->lock);
    int rc = is_full(flusher->store) ? flusher->failure : 0;
    if (rc < 0)
        bfs_err_format(err, "memory is full of rows, and the store %s",
                       flusher->failure_reason.text);
    pthread_mutex_unlock(&flusher->lock);
    return rc;
}

int bfs_flusher_wait_for_room(struct bfs_flusher *flusher, struct bfs_err *err)
{
    int rc = wait_for_memory(flusher, err);
    return rc < 0 ? rc : bfs_space_admit(flusher->store, err);
}

void bfs_flusher_note_rows(struct bfs_flusher *flusher)
{
    if (bfs_flusher_is_under_pressure(flusher->store))
        bfs_worker_wake(flusher->flushing);
    if (flusher->writing_back != NULL && bfs_log_wants_writeback(flusher->store->log))
        bfs_worker_wake(flusher->writing_back);
}

void bfs_flusher_note_room(struct bfs_flusher *flusher)
{
    pthread_mutex_lock(&flusher->lock);
    flusher->failure = 0;
    pthread_cond_broadcast(&flusher->room_changed);
    pthread_mutex_unlock(&flusher->lock);
}
