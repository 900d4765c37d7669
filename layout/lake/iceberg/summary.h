/* What a snapshot says of itself: its operation, what it added and removed, and the totals. */
#pragma once

#include "layout/lake/iceberg/manifest.h"

/* Of the files that a snapshot adds, or of those that it removes. Indexed by content. */
struct bfs_iceberg_tally {
    uint64_t files[BFS_ICEBERG_EQUALITY_DELETES + 1];
    uint64_t rows[BFS_ICEBERG_EQUALITY_DELETES + 1];
    uint64_t size_bytes;
};

void bfs_iceberg_tally_add(struct bfs_iceberg_tally *tally, const json_t *entry);

/* The parent snapshot may be NULL. Returns NULL when memory ran out. */
json_t *bfs_iceberg_summary(const struct bfs_lake_change *change, const json_t *parent,
                            const struct bfs_iceberg_tally *added,
                            const struct bfs_iceberg_tally *removed);
