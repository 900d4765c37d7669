/* One delimited record, cut into cells as in RFC 4180. A quote that does not start a cell is an
 * ordinary character. */
#pragma once

#include "layout/base/array.h"
#include "layout/base/buffer.h"

struct bfs_split_cell {
    struct bfs_slice text; /* unquoted, and valid UTF-8 */
    bool quoted;
};

/* Zeroed is ready. Cells last until the next split, and no longer than the record. */
struct bfs_split {
    BFS_ARRAY(struct bfs_split_cell) cells;
    struct bfs_slice within; /* holds every cell */
    bool has_stray_quote;
    struct bfs_buffer unquoted;
};

/* Gives at least one cell. -EINVAL is a bad row. */
int bfs_split_record(struct bfs_split *split, struct bfs_slice record, char delimiter,
                     struct bfs_err *err);
/* Leaves it zeroed. */
void bfs_split_free(struct bfs_split *split);
