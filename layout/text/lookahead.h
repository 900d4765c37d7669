/* Input to a stage that must see the first few bytes together, however they arrive. Bytes are held
 * back only while there are too few to tell. It must not move while it holds any. */
#pragma once

#include <stdint.h>

#include "layout/base/array.h"
#include "layout/base/slice.h"

enum {
    BFS_LOOKAHEAD_PROBE_BYTES = 12,
    BFS_CHUNK_BYTES = 256 << 10, /* the most that a stage works through at a time */
};

/* Zeroed is ready. The owner sets the first two members. */
struct bfs_lookahead {
    struct bfs_slice input; /* borrowed, and used up from the front */
    bool finished;

    struct bfs_slice held; /* comes before input, and lies in probe */
    char probe[BFS_LOOKAHEAD_PROBE_BYTES];
};

/* The next few bytes, which stay unread. */
static inline struct bfs_slice bfs_lookahead_peek(struct bfs_lookahead *lookahead)
{
    size_t held = lookahead->held.size;
    size_t fresh = BFS_MIN(lookahead->input.size, sizeof(lookahead->probe) - held);
    if (held > 0)
        memmove(lookahead->probe, lookahead->held.data, held);
    if (fresh > 0)
        memcpy(lookahead->probe + held, lookahead->input.data, fresh);
    lookahead->held.data = lookahead->probe;
    return (struct bfs_slice){ lookahead->probe, held + fresh };
}

/* Keeps what was just peeked at, since the input is about to be given back. */
static inline void bfs_lookahead_hold(struct bfs_lookahead *lookahead, struct bfs_slice peeked)
{
    bfs_slice_advance(&lookahead->input, peeked.size - lookahead->held.size);
    lookahead->held = peeked;
}

/* The bytes to read next, which the caller advances over. Empty when there are none. */
static inline struct bfs_slice *bfs_lookahead_front(struct bfs_lookahead *lookahead)
{
    return lookahead->held.size > 0 ? &lookahead->held : &lookahead->input;
}

/* Takes up to limit bytes from the front. */
static inline struct bfs_slice bfs_lookahead_take(struct bfs_lookahead *lookahead, size_t limit)
{
    struct bfs_slice *front = bfs_lookahead_front(lookahead);
    struct bfs_slice taken = { front->data, BFS_MIN(front->size, limit) };
    bfs_slice_advance(front, taken.size);
    return taken;
}
