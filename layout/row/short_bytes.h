/* Short strings as two words, to hash and compare them without a branch on their size. They must be
 * followed by padding, as a column's cells are. */
#pragma once

#include <stdint.h>

#include "layout/base/slice.h"

enum {
    BFS_SHORT_BYTES = 16
};

struct bfs_short_bytes {
    uint64_t words[2];
};

/* For at most BFS_SHORT_BYTES. The rest is zeros. */
static inline struct bfs_short_bytes bfs_short_bytes_load(struct bfs_slice bytes)
{
    static const uint64_t ones_then_zeros[4] = { UINT64_MAX, UINT64_MAX };
    struct bfs_short_bytes loaded;
    struct bfs_short_bytes mask;
    memcpy(&loaded, bytes.data, sizeof(loaded));
    memcpy(&mask, (const char *)ones_then_zeros + BFS_SHORT_BYTES - bytes.size, sizeof(mask));
    loaded.words[0] &= mask.words[0];
    loaded.words[1] &= mask.words[1];
    return loaded;
}

/* For any size. It is fast where `left` is short. */
static inline bool bfs_short_bytes_equal(struct bfs_slice left, struct bfs_slice right)
{
    if (left.size > BFS_SHORT_BYTES)
        return bfs_slice_equal(left, right);
    struct bfs_short_bytes one = bfs_short_bytes_load(left);
    struct bfs_short_bytes other =
        bfs_short_bytes_load((struct bfs_slice){ right.data, left.size });
    return ((one.words[0] ^ other.words[0]) | (one.words[1] ^ other.words[1]) |
            (left.size ^ right.size)) == 0;
}

/* Of one or more strings of any size, back to back from `bytes`. They are all the same when they
 * equal themselves moved along by one. */
static inline bool bfs_short_bytes_all_equal(const uint32_t *offsets, const char *bytes,
                                             size_t count)
{
    size_t size_bytes = offsets[1];
    if (offsets[count] != count * size_bytes ||
        memcmp(bytes, bytes + size_bytes, (count - 1) * size_bytes) != 0)
        return false;
    uint32_t uneven = 0;
    for (size_t i = 0; i < count; i++)
        uneven |= (offsets[i + 1] - offsets[i]) ^ (uint32_t)size_bytes;
    return uneven == 0;
}
