#include "layout/route/transform.h"

#include "layout/base/array.h"

static const struct bfs_transform_traits transforms[] = {
    [BFS_TRANSFORM_HOUR] = { "hour", BFS_STRING, BFS_UNIT_HOUR, "yyyy-MM-dd'T'HH" },
    [BFS_TRANSFORM_DAY] = { "day", BFS_DATE, BFS_UNIT_DAY, "yyyy-MM-dd" },
    [BFS_TRANSFORM_MONTH] = { "month", BFS_STRING, BFS_UNIT_MONTH, "yyyy-MM" },
    [BFS_TRANSFORM_YEAR] = { "year", BFS_INT, BFS_UNIT_YEAR, "y" },
};

const struct bfs_transform_traits *bfs_transform_traits(enum bfs_transform transform)
{
    return &transforms[transform];
}

enum bfs_transform bfs_transform_find(struct bfs_slice name)
{
    for (size_t i = BFS_TRANSFORM_HOUR; i < BFS_COUNT(transforms); i++) {
        if (bfs_slice_is_word(name, transforms[i].name))
            return (enum bfs_transform)i;
    }
    return BFS_TRANSFORM_NONE;
}
