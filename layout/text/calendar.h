/* Days since 1970-01-01 and the proleptic Gregorian calendar, from year -399 on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "layout/base/clock.h"

enum {
    BFS_FIRST_DAY = -719528, /* 0000-01-01 */
    BFS_LAST_DAY = 2932896,  /* 9999-12-31 */
};

struct bfs_date {
    int year;
    int month; /* from 1 */
    int day;   /* from 1 */
};

/* Whether the month has such a day. */
bool bfs_calendar_is_valid(struct bfs_date date);
int64_t bfs_calendar_days(struct bfs_date date);
struct bfs_date bfs_calendar_date(int64_t days);

/* The day that a timestamp falls on, before 1970 too. */
static inline int64_t bfs_calendar_day_of(int64_t time_us)
{
    return time_us / BFS_DAY_US - (time_us % BFS_DAY_US < 0);
}
