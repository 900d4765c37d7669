#include "layout/base/units.h"

#include <ctype.h>

#define DAY_MS INT64_C(86400000)

struct unit {
    const char *spellings; /* separated by spaces */
    int64_t factor;
};

static const struct unit sizes[] = {
    { " b byte bytes", 1 },           { "k kb kib", INT64_C(1) << 10 },
    { "m mb mib", INT64_C(1) << 20 }, { "g gb gib", INT64_C(1) << 30 },
    { "t tb tib", INT64_C(1) << 40 }, { NULL, 0 },
};

static const struct unit durations[] = {
    { "ms milli millis millisecond milliseconds", 1 },
    { "s sec secs second seconds", 1000 },
    { "m min mins minute minutes", 60000 },
    { "h hour hours", 3600000 },
    { "d day days", DAY_MS },
    { "w week weeks", 7 * DAY_MS },
    { "mo month months", 30 * DAY_MS },
    { "y year years", 365 * DAY_MS },
    { NULL, 0 },
};

/* Takes the leading digits off *text, as a number with the given sign. */
static bool take_digits(struct bfs_slice *text, int sign, int64_t *out)
{
    size_t at = 0;
    *out = 0;
    for (; at < text->size && isdigit((unsigned char)text->data[at]); at++) {
        if (__builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, sign * (text->data[at] - '0'), out))
            return false;
    }
    if (at == 0)
        return false;
    bfs_slice_advance(text, at);
    return true;
}

static bool is_spelled(const struct unit *unit, struct bfs_slice text)
{
    struct bfs_slice rest = bfs_slice_of(unit->spellings);
    while (rest.size > 0) {
        struct bfs_slice word;
        bfs_slice_split(&rest, ' ', &word);
        if (word.size == text.size && strncasecmp(word.data, text.data, text.size) == 0)
            return true;
    }
    return false;
}

static bool parse_quantity(struct bfs_slice text, const struct unit *units, int64_t *out)
{
    int64_t number;
    if (!take_digits(&text, 1, &number))
        return false;
    for (const struct unit *unit = units; unit->spellings != NULL; unit++) {
        if (is_spelled(unit, bfs_slice_trim(text)))
            return !__builtin_mul_overflow(number, unit->factor, out);
    }
    return false;
}

bool bfs_units_integer(struct bfs_slice text, int64_t *out)
{
    bool negative = text.size > 0 && text.data[0] == '-';
    if (negative) {
        text.data++;
        text.size--;
    }
    return take_digits(&text, negative ? -1 : 1, out) && text.size == 0;
}

bool bfs_units_size(struct bfs_slice text, int64_t *size_bytes)
{
    return parse_quantity(text, sizes, size_bytes);
}

bool bfs_units_duration(struct bfs_slice text, int64_t *duration_ms)
{
    *duration_ms = 0;
    return bfs_slice_is_word(text, "0") || parse_quantity(text, durations, duration_ms);
}

bool bfs_units_is_bare_m(struct bfs_slice text)
{
    int64_t number;
    return take_digits(&text, 1, &number) && bfs_slice_is_word(bfs_slice_trim(text), "m");
}

bool bfs_units_take_count(struct bfs_slice *line, char separator, uint64_t *out)
{
    struct bfs_slice word;
    int64_t number = 0;
    bfs_slice_split(line, separator, &word);
    bool is_count = bfs_units_integer(word, &number) && number >= 0;
    *out = (uint64_t)number;
    return is_count;
}
