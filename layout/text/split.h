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
    bool spaced; /* set by the owner: spaces before a cell are part of the delimiter */
    BFS_ARRAY(struct bfs_split_cell) cells;
    struct bfs_slice within; /* holds every cell */
    bool has_stray_quote;
    struct bfs_buffer unquoted;
};

/* Gives at least one cell. -EINVAL is a bad row. */
int bfs_split_record(struct bfs_split *split, struct bfs_slice record, char delimiter,
                     struct bfs_err *err);
/* Splits what it can of a record that may be unreadable, to learn its shape: quotes and controls
 * are dropped, and what is not UTF-8 is read as Latin-1. -EINVAL if it has too many cells. */
int bfs_split_roughly(struct bfs_split *split, struct bfs_slice record, char delimiter,
                      struct bfs_err *err);
/* Whether a record has nothing but delimiters and spaces. */
bool bfs_split_is_bare(struct bfs_slice record);

/* Whether no cell from `first` on has anything in it but spaces. */
static inline bool bfs_split_is_empty_from(const struct bfs_split *split, size_t first)
{
    for (size_t i = first; i < split->cells.count; i++) {
        if (bfs_slice_trim(split->cells.items[i].text).size > 0)
            return false;
    }
    return true;
}

/* Leaves it zeroed. */
void bfs_split_free(struct bfs_split *split);
