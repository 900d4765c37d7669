/* Input to a stage that must see the first few bytes together, however they arrive. Bytes are held
 * back only while there are too few to tell. It must not move while it holds any. */
#pragma once

#include <stdint.h>

#include "layout/base/array.h"
#include "layout/base/slice.h"

enum {
    BFS_INTAKE_PROBE_BYTES = 12,
    BFS_CHUNK_BYTES = 256 << 10, /* the most that a stage works through at a time */
};

/* Zeroed is ready. The owner sets the first two members. */
struct bfs_intake {
    struct bfs_slice input; /* borrowed, and used up from the front */
    bool finished;

    struct bfs_slice held; /* comes before input, and lies in probe */
    char probe[BFS_INTAKE_PROBE_BYTES];
};

static inline void bfs_slice_advance(struct bfs_slice *slice, size_t size_bytes)
{
    if (size_bytes > 0)
        *slice = (struct bfs_slice){ slice->data + size_bytes, slice->size - size_bytes };
}

/* The next few bytes, which stay unread. */
static inline struct bfs_slice bfs_intake_peek(struct bfs_intake *intake)
{
    size_t held = intake->held.size;
    size_t fresh = BFS_MIN(intake->input.size, sizeof(intake->probe) - held);
    if (held > 0)
        memmove(intake->probe, intake->held.data, held);
    if (fresh > 0)
        memcpy(intake->probe + held, intake->input.data, fresh);
    intake->held.data = intake->probe;
    return (struct bfs_slice){ intake->probe, held + fresh };
}

/* Keeps what was just peeked at, since the input is about to be given back. */
static inline void bfs_intake_hold(struct bfs_intake *intake, struct bfs_slice peeked)
{
    bfs_slice_advance(&intake->input, peeked.size - intake->held.size);
    intake->held = peeked;
}

/* The bytes to read next, which the caller advances over. Empty when there are none. */
static inline struct bfs_slice *bfs_intake_front(struct bfs_intake *intake)
{
    return intake->held.size > 0 ? &intake->held : &intake->input;
}

/* Takes up to limit bytes from the front. */
static inline struct bfs_slice bfs_intake_take(struct bfs_intake *intake, size_t limit)
{
    struct bfs_slice *front = bfs_intake_front(intake);
    struct bfs_slice taken = { front->data, BFS_MIN(front->size, limit) };
    bfs_slice_advance(front, taken.size);
    return taken;
}
