#include "layout/route/zone_rule.h"

#include <ctype.h>

#include "layout/base/array.h"
#include "layout/text/calendar.h"

enum {
    HOUR_S = 3600,
    DAY_S = 86400,
    THURSDAY = 4, /* 1970-01-01 */
};

struct reader {
    struct bfs_slice rest;
    bool failed;
};

static unsigned char peek(const struct reader *reader)
{
    return reader->rest.size == 0 ? 0 : (unsigned char)reader->rest.data[0];
}

static unsigned char take(struct reader *reader)
{
    reader->rest.size--;
    return (unsigned char)*reader->rest.data++;
}

static bool accept(struct reader *reader, unsigned char wanted)
{
    return peek(reader) == wanted && take(reader) != 0;
}

static void expect(struct reader *reader, unsigned char wanted)
{
    reader->failed |= !accept(reader, wanted);
}

static int read_number(struct reader *reader, int least, int most)
{
    int number = 0;
    reader->failed |= !isdigit(peek(reader));
    while (isdigit(peek(reader)) && number <= most)
        number = number * 10 + take(reader) - '0';
    reader->failed |= number < least || number > most;
    return number;
}

static void skip_abbreviation(struct reader *reader)
{
    struct bfs_slice quoted;
    if (accept(reader, '<')) {
        reader->failed |= !bfs_slice_split(&reader->rest, '>', &quoted);
        return;
    }
    reader->failed |= !isalpha(peek(reader));
    while (isalpha(peek(reader)))
        take(reader);
}

static int32_t read_time(struct reader *reader, int most_hours)
{
    bool is_negative = !accept(reader, '+') && accept(reader, '-');
    int32_t time_s = read_number(reader, 0, most_hours) * HOUR_S;
    if (accept(reader, ':'))
        time_s += read_number(reader, 0, 59) * 60;
    if (accept(reader, ':'))
        time_s += read_number(reader, 0, 59);
    return is_negative ? -time_s : time_s;
}

static struct bfs_zone_change read_change(struct reader *reader)
{
    struct bfs_zone_change change = { 0 };
    expect(reader, ',');
    if (accept(reader, 'M')) {
        change.form = 'M';
        change.month = read_number(reader, 1, 12);
        expect(reader, '.');
        change.week = read_number(reader, 1, 5);
        expect(reader, '.');
        change.day = read_number(reader, 0, 6);
    } else if (accept(reader, 'J')) {
        change.form = 'J';
        change.day = read_number(reader, 1, 365);
    } else {
        change.day = read_number(reader, 0, 365);
    }
    change.time_s = accept(reader, '/') ? read_time(reader, 167) : 2 * HOUR_S;
    return change;
}

/* POSIX counts offsets westward. */
bool bfs_zone_rule_parse(struct bfs_slice text, struct bfs_zone_rule *out)
{
    struct reader reader = { .rest = text };
    skip_abbreviation(&reader);
    *out = (struct bfs_zone_rule){ .standard_s = -read_time(&reader, 24) };
    out->has_daylight = reader.rest.size > 0;
    if (out->has_daylight) {
        skip_abbreviation(&reader);
        out->daylight_s = peek(&reader) == ',' ? out->standard_s + HOUR_S : -read_time(&reader, 24);
        out->start = read_change(&reader);
        out->end = read_change(&reader);
    }
    return !reader.failed && reader.rest.size == 0;
}

static int64_t day_of_change(const struct bfs_zone_change *change, int year)
{
    int64_t new_year = bfs_calendar_days((struct bfs_date){ year, 1, 1 });
    if (change->form == 0)
        return new_year + change->day;
    if (change->form == 'J') {
        bool follows_leap_day =
            change->day >= 60 && bfs_calendar_is_valid((struct bfs_date){ year, 2, 29 });
        return new_year + change->day - 1 + follows_leap_day;
    }
    int64_t first = bfs_calendar_days((struct bfs_date){ year, change->month, 1 });
    int64_t day = first + ((change->day - THURSDAY - first) % 7 + 7) % 7;
    day += (int64_t)(change->week - 1) * 7;
    return bfs_calendar_date(day).month == change->month ? day : day - 7;
}

static void narrow(struct bfs_zone_span *span, int64_t time_s, int64_t change_s, int32_t offset_s)
{
    if (change_s > time_s) {
        span->end_s = BFS_MIN(span->end_s, change_s);
    } else if (change_s >= span->first_s) {
        span->first_s = change_s;
        span->offset_s = offset_s;
    }
}

/* A change may fall up to a week outside its own year, so the years around are tried too. */
struct bfs_zone_span bfs_zone_rule_span_at(const struct bfs_zone_rule *rule, int64_t time_s)
{
    struct bfs_zone_span span = { INT64_MIN, INT64_MAX, rule->standard_s };
    int middle = bfs_calendar_date(time_s / DAY_S).year;
    for (int year = middle - 2; rule->has_daylight && year <= middle + 2; year++) {
        int64_t start_s = day_of_change(&rule->start, year) * DAY_S + rule->start.time_s;
        int64_t end_s = day_of_change(&rule->end, year) * DAY_S + rule->end.time_s;
        narrow(&span, time_s, start_s - rule->standard_s, rule->daylight_s);
        narrow(&span, time_s, end_s - rule->daylight_s, rule->standard_s);
    }
    return span;
}
