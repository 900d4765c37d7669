/* The POSIX rule that ends a TZif file and governs all later time: "CET-1CEST,M3.5.0,M10.5.0/3". */
#pragma once

#include "layout/route/zone.h"

/* When in each year the clocks change. */
struct bfs_zone_change {
    char form; /* 'M': a weekday of a month. 'J': a day from 1, never February 29. 0: from 0 */
    int month;
    int week; /* 5 is the last */
    int day;
    int32_t time_s; /* by the clock before the change */
};

struct bfs_zone_rule {
    int32_t standard_s;
    int32_t daylight_s;
    bool has_daylight;
    struct bfs_zone_change start;
    struct bfs_zone_change end;
};

bool bfs_zone_rule_parse(struct bfs_slice text, struct bfs_zone_rule *out);
struct bfs_zone_span bfs_zone_rule_span_at(const struct bfs_zone_rule *rule, int64_t time_s);
