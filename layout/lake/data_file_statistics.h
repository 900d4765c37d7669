/* One column's statistics over a whole file, added up from those of its row groups. */
#pragma once

#include "layout/lake/lake.h"
#include "layout/parquet/directory.h"

/* Zeroed is empty. */
struct bfs_lake_tally {
    struct bfs_lake_statistics statistics; /* any bytes are those below */
    bool is_unbounded;                     /* a group had values, and no bounds */
    char lower[BFS_PARQUET_BOUND_BYTES];
    char upper[BFS_PARQUET_BOUND_BYTES];
};

/* The cells are looked at only if there is a NaN among them. */
void bfs_lake_tally_add(struct bfs_lake_tally *tally, const struct bfs_parquet_chunk *chunk,
                        const struct bfs_column *cells, size_t rows);
/* False when memory ran out. */
bool bfs_lake_tally_report(const struct bfs_lake_tally *tally, struct bfs_type type,
                           struct bfs_lake_file *file, struct bfs_lake_statistics *out);
