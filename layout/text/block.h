/* Looks for classes of bytes, sixteen at a time. Only bfs_block_bits() knows the processor. */
#pragma once

#include <stdint.h>

#include "layout/base/inner_loops.h"
#include "layout/base/slice.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    BFS_BLOCK_BYTES = 16
};

/* Signed, so that every byte outside ASCII is less than zero. */
typedef signed char bfs_block __attribute__((vector_size(BFS_BLOCK_BYTES)));

/* Sets the top bit of each byte that is in the class. `byte` is the class's parameter, if any. */
typedef bfs_block bfs_byte_class(bfs_block block, signed char byte);

/* The top bit of each byte, the first byte's lowest. */
BFS_INLINE unsigned bfs_block_bits(bfs_block block)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)block);
#else
    const uint64_t tops = 0x8080808080808080ULL;
    const uint64_t gather = 0x0002040810204081ULL;
    uint64_t halves[2];
    memcpy(halves, &block, sizeof(halves));
    return (unsigned)((halves[0] & tops) * gather >> 56 | (halves[1] & tops) * gather >> 56 << 8);
#endif
}

BFS_INLINE bfs_block bfs_block_load(const char *bytes)
{
    bfs_block block;
    memcpy(&block, bytes, sizeof(block));
    return block;
}

/* Whether two whole blocks agree in their first size bytes. */
BFS_INLINE bool bfs_block_same_start(const char *left, const char *right, size_t size)
{
    unsigned differing = bfs_block_bits(bfs_block_load(left) != bfs_block_load(right));
    return (differing & ((1U << size) - 1)) == 0;
}

/* A bit for each of up to sixteen bytes from `at`, which is inside text. Reads only text. */
BFS_INLINE unsigned bfs_block_bits_at(struct bfs_slice text, size_t at, bfs_byte_class *class,
                                      char byte)
{
    size_t left = text.size - at;
    if (left >= BFS_BLOCK_BYTES)
        return bfs_block_bits(class(bfs_block_load(text.data + at), byte));
    if (text.size >= BFS_BLOCK_BYTES) {
        bfs_block last = bfs_block_load(text.data + text.size - BFS_BLOCK_BYTES);
        return bfs_block_bits(class(last, byte)) >> (BFS_BLOCK_BYTES - left);
    }
    bfs_block block = { 0 };
    memcpy(&block, text.data + at, left);
    return bfs_block_bits(class(block, byte)) & ((1U << left) - 1);
}

/* The position of the first byte of the class from `at` on, or text.size. */
BFS_INLINE size_t bfs_block_find(struct bfs_slice text, size_t at, bfs_byte_class *class)
{
    for (; at < text.size; at += BFS_BLOCK_BYTES) {
        unsigned bits = bfs_block_bits_at(text, at, class, 0);
        if (bits != 0)
            return at + (size_t)__builtin_ctz(bits);
    }
    return text.size;
}

/* Copies text and says whether it has no byte of the class. Both sides must have a block to spare
 * after their end, as a column's cells do. Stops early when the answer is no. */
BFS_INLINE bool bfs_block_copy_without(struct bfs_slice text, char *out, bfs_byte_class *class)
{
    for (size_t at = 0; at < text.size; at += BFS_BLOCK_BYTES) {
        bfs_block block = bfs_block_load(text.data + at);
        memcpy(out + at, &block, sizeof(block));
        unsigned bits = bfs_block_bits(class(block, 0));
        if (bits != 0)
            return at + (size_t)__builtin_ctz(bits) >= text.size;
    }
    return true;
}

BFS_INLINE bfs_block bfs_class_byte(bfs_block block, signed char byte)
{
    return block == byte;
}

BFS_INLINE bfs_block bfs_class_quote(bfs_block block, signed char byte)
{
    (void)byte;
    return block == '"';
}

BFS_INLINE bfs_block bfs_class_quote_or_newline(bfs_block block, signed char byte)
{
    (void)byte;
    return (block == '"') | (block == '\n');
}

BFS_INLINE bfs_block bfs_class_line_end(bfs_block block, signed char byte)
{
    (void)byte;
    return (block == '\r') | (block == '\n');
}

BFS_INLINE bfs_block bfs_class_quote_or_line_end(bfs_block block, signed char byte)
{
    return (block == '"') | bfs_class_line_end(block, byte);
}

/* What a JSON string cannot simply hold: quotes, backslashes, controls, and unchecked UTF-8. */
BFS_INLINE bfs_block bfs_class_json_special(bfs_block block, signed char byte)
{
    (void)byte;
    return (block == '"') | (block == '\\') | (block < ' ');
}

/* What keeps a line from being cut at every delimiter with no further thought. */
BFS_INLINE bfs_block bfs_class_csv_special(bfs_block block, signed char delimiter)
{
    return ((block == '"') | (block < ' ')) & (block != delimiter);
}

/* What is quoted in CSV output: quotes, controls, and anything that might be the delimiter. */
BFS_INLINE bfs_block bfs_class_csv_quoted(bfs_block block, signed char byte)
{
    (void)byte;
    return (block == '"') | (block == ',') | (block == ';') | (block == '|') |
           ((block < ' ') & (block >= 0));
}
