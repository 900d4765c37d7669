/* Borrowed bytes with a length. Not terminated, and free to hold NULs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <strings.h>

struct bfs_slice {
    const char *data; /* may be NULL when size is 0 */
    size_t size;
};

static inline struct bfs_slice bfs_slice_of(const char *text)
{
    return (struct bfs_slice){ text, strlen(text) };
}

static inline bool bfs_slice_equal(struct bfs_slice left, struct bfs_slice right)
{
    return left.size == right.size &&
           (left.size == 0 || memcmp(left.data, right.data, left.size) == 0);
}

/* Orders by unsigned bytes, which for UTF-8 is by code point. */
static inline int bfs_slice_compare(struct bfs_slice left, struct bfs_slice right)
{
    size_t shared = left.size < right.size ? left.size : right.size;
    int order = shared == 0 ? 0 : memcmp(left.data, right.data, shared);
    return order != 0 ? order : (left.size > right.size) - (left.size < right.size);
}

/* Whether the slice spells word, ignoring ASCII case. */
static inline bool bfs_slice_is_word(struct bfs_slice slice, const char *word)
{
    return slice.size == strlen(word) &&
           (slice.size == 0 || strncasecmp(slice.data, word, slice.size) == 0);
}

static inline bool bfs_is_space(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static inline struct bfs_slice bfs_slice_trim(struct bfs_slice slice)
{
    while (slice.size > 0 && bfs_is_space(slice.data[0])) {
        slice.data++;
        slice.size--;
    }
    while (slice.size > 0 && bfs_is_space(slice.data[slice.size - 1]))
        slice.size--;
    return slice;
}

/* Drops bytes from the front. */
static inline void bfs_slice_advance(struct bfs_slice *slice, size_t size_bytes)
{
    if (size_bytes > 0)
        *slice = (struct bfs_slice){ slice->data + size_bytes, slice->size - size_bytes };
}

/* Takes the part before the next separator off *rest. Returns false when that was the last. */
static inline bool bfs_slice_split(struct bfs_slice *rest, char separator, struct bfs_slice *part)
{
    const char *end = rest->size == 0 ? NULL : memchr(rest->data, separator, rest->size);
    *part = *rest;
    if (end == NULL) {
        rest->size = 0;
        return false;
    }
    part->size = (size_t)(end - rest->data);
    rest->data = end + 1;
    rest->size -= part->size + 1;
    return true;
}
