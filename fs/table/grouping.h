/* A stable sort of rows by where they go, in time linear in the rows however many places exist. */
#pragma once

#include <stdint.h>

#include "layout/base/array.h"
#include "layout/base/error.h"

struct bfs_place {
    uint32_t slot; /* stands for a partition */
    uint32_t bucket;
    uint64_t shard;
};

struct bfs_group {
    struct bfs_place place;
    uint32_t rows;
    uint32_t arrival; /* its index before sorting */
};

struct bfs_grouping {
    BFS_ARRAY(struct bfs_group) groups; /* after sorting, by place */
    uint32_t *order;                    /* after sorting, the rows group by group */

    uint32_t *rows; /* the caller lists them here, and then adds the place of each */

    size_t count;
    uint32_t *group_of;
    uint32_t *cells; /* open addressing; a group's index plus one */
    size_t cell_mask;
};

/* Free it even after a failure. */
int bfs_grouping_init(struct bfs_grouping *grouping, size_t most_rows, struct bfs_err *err);
void bfs_grouping_free(struct bfs_grouping *grouping);
/* False when memory ran out. */
bool bfs_grouping_add(struct bfs_grouping *grouping, struct bfs_place place);
void bfs_grouping_sort(struct bfs_grouping *grouping);
