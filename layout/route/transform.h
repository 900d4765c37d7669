/* What turns a time into a partition key. */
#pragma once

#include "layout/route/period.h"
#include "layout/row/type.h"

/* These numbers are stored. */
enum bfs_transform {
    BFS_TRANSFORM_NONE = 0,  /* the key is a column as it is */
    BFS_TRANSFORM_HOUR = 1,  /* a STRING: 2026-01-31T10 */
    BFS_TRANSFORM_DAY = 2,   /* a DATE */
    BFS_TRANSFORM_MONTH = 3, /* a STRING: 2026-01 */
    BFS_TRANSFORM_YEAR = 4,  /* an INT */
};

struct bfs_transform_traits {
    const char *name; /* the SQL function */
    enum bfs_kind kind;
    enum bfs_time_unit unit;
    const char *format;
};

/* For any but BFS_TRANSFORM_NONE. */
const struct bfs_transform_traits *bfs_transform_traits(enum bfs_transform transform);
/* By its function's name, ignoring case. BFS_TRANSFORM_NONE if there is no such function. */
enum bfs_transform bfs_transform_find(struct bfs_slice name);
