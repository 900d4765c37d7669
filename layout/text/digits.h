/* Decimal digits of unsigned integers. Each printer returns the end of what it wrote. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

extern const char bfs_digit_pairs[201];
extern const uint64_t bfs_powers_of_ten[20];

static inline bool bfs_is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline int bfs_digits_count(uint64_t value)
{
    int at_least = (64 - __builtin_clzll(value | 1)) * 1233 >> 12; /* bits times log10(2) */
    return at_least + ((value | 1) >= bfs_powers_of_ten[at_least]);
}

/* Exactly count digits, with leading zeros. value must fit. */
static inline char *bfs_digits_print_padded(uint64_t value, int count, char *out)
{
    int left = count;
    for (; left >= 2; left -= 2, value /= 100)
        memcpy(out + left - 2, bfs_digit_pairs + value % 100 * 2, 2);
    if (left == 1)
        out[0] = (char)('0' + value);
    return out + count;
}

static inline char *bfs_digits_print(uint64_t value, char *out)
{
    return bfs_digits_print_padded(value, bfs_digits_count(value), out);
}

static inline char *bfs_digits_print_signed(int64_t value, char *out)
{
    *out = '-';
    return bfs_digits_print(value < 0 ? -(uint64_t)value : (uint64_t)value, out + (value < 0));
}
