/* Reads stored bytes without trusting them. Reading past the end sets `failed` and gives zeros,
 * so a decoder takes field after field and asks once. */
#pragma once

#include <stdint.h>

#include "layout/base/slice.h"

struct bfs_cursor {
    const char *data;
    size_t left;
    bool failed;
};

static inline struct bfs_cursor bfs_cursor_over(struct bfs_slice bytes)
{
    return (struct bfs_cursor){ bytes.data, bytes.size, false };
}

/* The result points into the cursor's bytes. */
static inline struct bfs_slice bfs_cursor_take(struct bfs_cursor *cursor, uint64_t size_bytes)
{
    if (size_bytes > cursor->left) {
        cursor->failed = true;
        cursor->left = 0;
    }
    if (cursor->failed || size_bytes == 0)
        return (struct bfs_slice){ "", 0 };
    struct bfs_slice taken = { cursor->data, size_bytes };
    cursor->data += size_bytes;
    cursor->left -= size_bytes;
    return taken;
}

static inline uint64_t bfs_cursor_fixed(struct bfs_cursor *cursor, size_t size_bytes)
{
    uint64_t value = 0;
    struct bfs_slice bytes = bfs_cursor_take(cursor, size_bytes);
    if (bytes.size == size_bytes)
        memcpy(&value, bytes.data, size_bytes);
    return value;
}

static inline uint8_t bfs_cursor_u8(struct bfs_cursor *cursor)
{
    return (uint8_t)bfs_cursor_fixed(cursor, 1);
}

static inline uint32_t bfs_cursor_u32(struct bfs_cursor *cursor)
{
    return (uint32_t)bfs_cursor_fixed(cursor, 4);
}

static inline uint64_t bfs_cursor_u64(struct bfs_cursor *cursor)
{
    return bfs_cursor_fixed(cursor, 8);
}

static inline uint64_t bfs_cursor_varint(struct bfs_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = bfs_cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < (shift == 63 ? 2 : 0x80))
            return value;
    }
    cursor->failed = true;
    return 0;
}

static inline struct bfs_slice bfs_cursor_sized(struct bfs_cursor *cursor)
{
    return bfs_cursor_take(cursor, bfs_cursor_varint(cursor));
}

/* A varint that counts items of at least one byte each, so it is safe to allocate by. */
static inline size_t bfs_cursor_count(struct bfs_cursor *cursor)
{
    uint64_t count = bfs_cursor_varint(cursor);
    if (count > cursor->left)
        cursor->failed = true;
    return cursor->failed ? 0 : count;
}
