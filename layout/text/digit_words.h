/* Decimal digits, eight at a time in one word. Each printer returns the end of its text, and may
 * scribble on eight bytes past that. */
#pragma once

#include "layout/text/digits.h"

enum {
    BFS_WORD_DIGITS = 8,
    BFS_WORD_LIMIT = 100000000,
};

/* The digits of a value below BFS_WORD_LIMIT as bytes from 0 to 9, the first lowest. It is split in
 * halves three times, all parts at once; the multiplications and shifts divide by 100 and by 10. */
static inline uint64_t bfs_word_of_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007F0000007F);
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = pairs * 103 >> 10 & UINT64_C(0x000F000F000F000F);
    return tens | (pairs - tens * 10) << 8;
}

/* Prints the first count digits of a word. */
static inline char *bfs_word_print_first(uint64_t word, unsigned count, char *out)
{
    word |= UINT64_C(0x3030303030303030);
    memcpy(out, &word, sizeof(word));
    return out + count;
}

/* Exactly count digits, from 1 to 8, with leading zeros. value must fit. */
static inline char *bfs_word_print_padded(uint32_t value, unsigned count, char *out)
{
    uint64_t word = bfs_word_of_digits(value) >> 8 * (BFS_WORD_DIGITS - count);
    return bfs_word_print_first(word, count, out);
}

/* For a value below BFS_WORD_LIMIT. */
static inline char *bfs_word_print_small(uint32_t value, char *out)
{
    uint64_t word = bfs_word_of_digits(value);
    unsigned zeros = (unsigned)__builtin_ctzll(word | UINT64_C(1) << 56) / 8;
    return bfs_word_print_first(word >> 8 * zeros, BFS_WORD_DIGITS - zeros, out);
}

static inline char *bfs_word_print(uint64_t value, char *out)
{
    if (value < BFS_WORD_LIMIT)
        return bfs_word_print_small((uint32_t)value, out);
    uint64_t high = value / BFS_WORD_LIMIT;
    if (high < BFS_WORD_LIMIT) {
        out = bfs_word_print_small((uint32_t)high, out);
    } else {
        out = bfs_word_print_small((uint32_t)(high / BFS_WORD_LIMIT), out);
        out = bfs_word_print_padded((uint32_t)(high % BFS_WORD_LIMIT), BFS_WORD_DIGITS, out);
    }
    return bfs_word_print_padded((uint32_t)(value % BFS_WORD_LIMIT), BFS_WORD_DIGITS, out);
}
