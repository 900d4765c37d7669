/* Removes the files that this store wrote into a lake table and that no snapshot needs: those of
 * snapshots that have expired, and those of rounds that never committed. */
#pragma once

#include "fs/service/tier/link.h"

/* What one table's sweeps remember, in memory only: forgetting it merely delays a removal. */
struct bfs_sweeper {
    bool may_have_strays;     /* from a crash or a failed round */
    bool may_have_expired;    /* files whose snapshots are gone */
    int64_t due_ms;           /* steady clock: no sweep for those before this */
    struct bfs_buffer doomed; /* keys that the last one found, each ended by a NUL */
};

static inline bool bfs_sweeper_is_due(const struct bfs_sweeper *sweeper, int64_t now_ms)
{
    return sweeper->may_have_expired && now_ms >= sweeper->due_ms;
}

/* Does what is due. A reader may still be at work on a snapshot that has just expired, so a file
 * goes only when two sweeps, some time apart, have both found it unneeded. Does nothing in a table
 * that forbids removal. */
int bfs_sweep(struct bfs_link *link, struct bfs_sweeper *sweeper, struct bfs_err *err);
/* For a purge, which waits for no reader. */
int bfs_sweep_at_once(struct bfs_link *link, struct bfs_err *err);
