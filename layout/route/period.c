#include "layout/route/period.h"

#include <ctype.h>

#include "layout/base/array.h"
#include "layout/text/calendar.h"

#define HOUR_US (3600 * BFS_SECOND_US)

static const struct {
    const char *iso_format;
    const char *letters; /* of its fields, in order */
    int64_t length_us;   /* or 0, for those counted in months */
    int months;
} units[] = {
    [BFS_UNIT_HOUR] = { "yyyy-MM-dd'T'HH", "yMdH", HOUR_US, 0 },
    [BFS_UNIT_DAY] = { "yyyy-MM-dd", "yMd", BFS_DAY_US, 0 },
    [BFS_UNIT_MONTH] = { "yyyy-MM", "yM", 0, 1 },
    [BFS_UNIT_QUARTER] = { "yyyy-'Q'Q", "yQ", 0, 3 },
    [BFS_UNIT_YEAR] = { "yyyy", "y", 0, 12 },
};

static int64_t floor_divide(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

int64_t bfs_period_wall_us(const struct bfs_zone *zone, int64_t time_us)
{
    int64_t time_s = floor_divide(time_us, BFS_SECOND_US);
    return time_us + bfs_zone_span_at(zone, time_s).offset_s * BFS_SECOND_US;
}

int64_t bfs_period_of(enum bfs_time_unit unit, int64_t wall_us)
{
    if (units[unit].length_us > 0)
        return floor_divide(wall_us, units[unit].length_us);
    struct bfs_date date = bfs_calendar_date(bfs_calendar_day_of(wall_us));
    return floor_divide((int64_t)date.year * 12 + date.month - 1, units[unit].months);
}

static int64_t wall_start_us(enum bfs_time_unit unit, int64_t period)
{
    if (units[unit].length_us > 0)
        return period * units[unit].length_us;
    int64_t months = period * units[unit].months;
    int64_t year = floor_divide(months, 12);
    struct bfs_date date = { (int)year, (int)(months - year * 12) + 1, 1 };
    return bfs_calendar_days(date) * BFS_DAY_US;
}

bool bfs_period_is_valid(enum bfs_time_unit unit, int64_t period)
{
    return period >= bfs_period_of(unit, BFS_FIRST_DAY * BFS_DAY_US) &&
           period <= bfs_period_of(unit, (BFS_LAST_DAY + 1) * BFS_DAY_US - 1);
}

/* The part of a span during which the clocks show the period. May be empty. */
static struct bfs_time_range overlap(struct bfs_zone_span span, enum bfs_time_unit unit,
                                     int64_t period)
{
    int64_t first_s = wall_start_us(unit, period) / BFS_SECOND_US - span.offset_s;
    int64_t end_s = wall_start_us(unit, period + 1) / BFS_SECOND_US - span.offset_s;
    return (struct bfs_time_range){ BFS_MAX(first_s, span.first_s) * BFS_SECOND_US,
                                    BFS_MIN(end_s, span.end_s) * BFS_SECOND_US - 1 };
}

struct bfs_time_range bfs_period_stretch(const struct bfs_zone *zone, enum bfs_time_unit unit,
                                         int64_t time_us)
{
    struct bfs_zone_span span = bfs_zone_span_at(zone, floor_divide(time_us, BFS_SECOND_US));
    return overlap(span, unit, bfs_period_of(unit, time_us + span.offset_s * BFS_SECOND_US));
}

struct bfs_time_range bfs_period_range(const struct bfs_zone *zone, enum bfs_time_unit unit,
                                       int64_t period)
{
    int64_t start_us = wall_start_us(unit, period);
    int64_t time_s = start_us / BFS_SECOND_US - BFS_ZONE_LARGEST_OFFSET_S;
    int64_t end_s = wall_start_us(unit, period + 1) / BFS_SECOND_US + BFS_ZONE_LARGEST_OFFSET_S;
    struct bfs_time_range range = { start_us, start_us - 1 };
    while (time_s < end_s) {
        struct bfs_zone_span span = bfs_zone_span_at(zone, time_s);
        struct bfs_time_range part = overlap(span, unit, period);
        if (range.first_us > range.last_us)
            range = part;
        else if (part.first_us <= part.last_us)
            range.last_us = part.last_us;
        time_s = span.end_s;
    }
    return range;
}

const char *bfs_period_iso_format(enum bfs_time_unit unit)
{
    return units[unit].iso_format;
}

/* A field of a format, or text that stands for itself. */
struct token {
    char letter; /* or 0 for text */
    struct bfs_slice text;
};

/* Returns false at the end, or at a quote that is not closed. */
static bool next_token(const char **format, struct token *token)
{
    const char *start = *format;
    const char *end = *start == '\'' ? strchr(start + 1, '\'') : start;
    if (*start == '\0' || end == NULL)
        return false;
    bool is_field = isalpha((unsigned char)*start);
    while (is_field && end[1] == *start)
        end++;
    size_t size = (size_t)(end + 1 - start);
    *token = (struct token){ .text = { start, size } };
    if (is_field)
        token->letter = *start;
    else if (*start == '\'')
        token->text = (struct bfs_slice){ start + 1, size - 2 };
    *format = end + 1;
    return true;
}

static bool has_fields(const char *format, const char *letters)
{
    for (struct token token; next_token(&format, &token);) {
        size_t width = token.letter == 'y' ? 4 : token.letter == 'Q' ? 1 : 2;
        if (token.letter != 0 && (token.letter != *letters++ || token.text.size != width))
            return false;
    }
    return *format == '\0' && *letters == '\0';
}

int bfs_period_check_format(enum bfs_time_unit unit, const char *format, struct bfs_err *err)
{
    if (has_fields(format, units[unit].letters))
        return 0;
    return bfs_err_set(err, -EINVAL,
                       "'%s' does not have the time unit's fields, largest first; write it like %s",
                       bfs_show(bfs_slice_of(format)).text, units[unit].iso_format);
}

struct fields {
    struct bfs_date date;
    int quarter;
    int hour;
};

static int *field_of(struct fields *fields, char letter)
{
    switch (letter) {
    case 'y':
        return &fields->date.year;
    case 'Q':
        return &fields->quarter;
    case 'M':
        return &fields->date.month;
    case 'd':
        return &fields->date.day;
    default:
        return &fields->hour;
    }
}

void bfs_period_print(enum bfs_time_unit unit, const char *format, int64_t period,
                      struct bfs_buffer *out)
{
    int64_t start_us = wall_start_us(unit, period);
    int64_t day = bfs_calendar_day_of(start_us);
    struct fields fields = { .date = bfs_calendar_date(day),
                             .hour = (int)((start_us - day * BFS_DAY_US) / HOUR_US) };
    fields.quarter = (fields.date.month + 2) / 3;
    for (struct token token; next_token(&format, &token);) {
        if (token.letter == 0)
            bfs_buffer_put(out, token.text.data, token.text.size);
        else
            bfs_buffer_printf(out, "%0*d", (int)token.text.size, *field_of(&fields, token.letter));
    }
}

static bool read_digits(struct bfs_slice text, int *number)
{
    *number = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!isdigit((unsigned char)text.data[i]))
            return false;
        *number = *number * 10 + text.data[i] - '0';
    }
    return true;
}

static bool read_fields(const char *format, struct bfs_slice text, struct fields *fields)
{
    if (strcmp(format, "y") == 0)
        return text.size >= 1 && text.size <= 4 && (text.size == 1 || text.data[0] != '0') &&
               read_digits(text, &fields->date.year);
    for (struct token token; next_token(&format, &token);) {
        struct bfs_slice part = { text.data, token.text.size };
        if (part.size > text.size ||
            !(token.letter == 0 ? bfs_slice_equal(part, token.text)
                                : read_digits(part, field_of(fields, token.letter))))
            return false;
        bfs_slice_advance(&text, part.size);
    }
    return text.size == 0;
}

bool bfs_period_parse(enum bfs_time_unit unit, const char *format, struct bfs_slice text,
                      int64_t *period)
{
    struct fields fields = { .date = { .month = 1, .day = 1 } };
    if (!read_fields(format, text, &fields))
        return false;
    if (unit == BFS_UNIT_QUARTER)
        fields.date.month = fields.quarter * 3;
    if (!bfs_calendar_is_valid(fields.date) || fields.hour > 23)
        return false;
    *period =
        bfs_period_of(unit, bfs_calendar_days(fields.date) * BFS_DAY_US + fields.hour * HOUR_US);
    return true;
}
