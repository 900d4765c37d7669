/* The two threads that keep the store's promises on time and memory: one syncs the log every
 * sync_interval, and one flushes tables, on memory pressure, log size or age.
 *
 * Of the memory budget, unflushed rows may take five eighths, rows of loads a quarter, and what
 * readers have decoded an eighth. */
#pragma once

#include "fs/table/store.h"

struct bfs_flusher;

static inline int64_t bfs_budget_unflushed_bytes(const struct bfs_store_options *options)
{
    return options->memory_bytes / 8 * 5;
}

/* Out of that. What it leaves must be enough to set off a flush. */
static inline int64_t bfs_budget_cached_key_bytes(const struct bfs_store_options *options)
{
    return options->memory_bytes / 4;
}

static inline int64_t bfs_budget_staged_bytes(const struct bfs_store_options *options)
{
    return options->memory_bytes / 4;
}

static inline int64_t bfs_budget_reader_bytes(const struct bfs_store_options *options)
{
    return options->memory_bytes / 8;
}

/* Whether it is time to flush. That is well before writers must wait, so they go on meanwhile. */
bool bfs_flusher_is_under_pressure(const struct bfs_store *store);

/* Sets store->flusher. */
int bfs_flusher_start(struct bfs_store *store, struct bfs_err *err);
/* Waits for a flush under way. Others may still flush until it is freed. Both accept NULL. */
void bfs_flusher_stop(struct bfs_flusher *flusher);
void bfs_flusher_free(struct bfs_flusher *flusher);

/* Before a write, under no lock: waits while flushing is behind. If flushing fails as well, returns
 * its error; and on a full disk, -ENOSPC. */
int bfs_flusher_wait_for_room(struct bfs_flusher *flusher, struct bfs_err *err);
/* After a write. */
void bfs_flusher_note_rows(struct bfs_flusher *flusher);
/* After unflushed rows have left memory. */
void bfs_flusher_note_room(struct bfs_flusher *flusher);
