/* Years are counted from March, which puts the leap day last, and from the year -400, which keeps
 * every number positive. */
#include "layout/text/calendar.h"

enum {
    ERA_YEARS = 400,
    ERA_DAYS = 146097,
    FOUR_YEARS_DAYS = 1461,
    FIVE_MONTHS_DAYS = 153,         /* March to July, and again August to December */
    EPOCH_DAYS = 719468 + ERA_DAYS, /* from -0400-03-01 to 1970-01-01 */
};

bool bfs_calendar_is_valid(struct bfs_date date)
{
    static const uint8_t month_days[] = { 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
    if (date.month < 1 || date.month > 12 || date.day < 1 || date.day > month_days[date.month - 1])
        return false;
    if (date.month != 2 || date.day != 29)
        return true;
    return date.year % 4 == 0 && (date.year % 100 != 0 || date.year % 400 == 0);
}

int64_t bfs_calendar_days(struct bfs_date date)
{
    uint32_t year = (uint32_t)(date.year + ERA_YEARS - (date.month <= 2));
    uint32_t month = (uint32_t)(date.month > 2 ? date.month - 3 : date.month + 9);
    uint32_t before_year = year * 365 + year / 4 - year / 100 + year / 400;
    uint32_t before_month = (FIVE_MONTHS_DAYS * month + 2) / 5;
    return (int64_t)before_year + before_month + date.day - 1 - EPOCH_DAYS;
}

struct bfs_date bfs_calendar_date(int64_t days)
{
    uint32_t quarter_days = 4 * (uint32_t)(days + EPOCH_DAYS) + 3;
    uint32_t century = quarter_days / ERA_DAYS;
    uint32_t of_century = quarter_days % ERA_DAYS | 3;
    uint32_t year = 100 * century + of_century / FOUR_YEARS_DAYS;
    uint32_t of_year = of_century % FOUR_YEARS_DAYS / 4;
    uint32_t month = (5 * of_year + 2) / FIVE_MONTHS_DAYS;
    return (struct bfs_date){
        .year = (int)year - ERA_YEARS + (month >= 10),
        .month = (int)(month < 10 ? month + 3 : month - 9),
        .day = (int)(of_year - (FIVE_MONTHS_DAYS * month + 2) / 5 + 1),
    };
}
