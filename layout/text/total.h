/* Whether the last row of a file is the total of the rows above it. Arithmetic alone proves
 * little, since 3 often follows 1 and 2, so the row must also be labelled as a total, or have no
 * label, or add up in several columns. Past the rows that are summed, the label decides. */
#pragma once

#include "layout/text/header.h"

enum {
    BFS_TOTAL_SUMMED_ROWS = 2000,
    BFS_TOTAL_SUMMED_CELLS = 32,
};

/* Zeroed, it has seen no row. */
struct bfs_total {
    size_t rows;
    double sums[BFS_TOTAL_SUMMED_CELLS];
    bool has_unlabelled; /* some row has started with an empty cell */
    uint64_t line;       /* of the latest row if that looks like a total; or 0 */
};

/* Every row must be added until this is false. After that, only the last one must. */
static inline bool bfs_total_is_summing(const struct bfs_total *total)
{
    return total->rows <= BFS_TOTAL_SUMMED_ROWS;
}

void bfs_total_add(struct bfs_total *total, const struct bfs_split *row, uint64_t line);
bool bfs_total_is_label(struct bfs_slice text);
/* Whether text is a label or starts with one, as "Total sales" does. */
bool bfs_total_starts_with_label(struct bfs_slice text);
/* Has the filter admit every label. */
void bfs_total_add_labels(struct bfs_header_filter *filter);
