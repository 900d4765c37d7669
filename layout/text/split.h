/* One delimited record, cut into cells. A quote that does not start a cell is an ordinary
 * character. */
#pragma once

#include "layout/base/array.h"
#include "layout/base/buffer.h"
#include "layout/text/dialect.h"

struct bfs_split_cell {
    struct bfs_slice text; /* unquoted, and valid UTF-8 */
    bool quoted;           /* so it is text, even if it is empty or spells a null word */
};

/* Zeroed is ready. Cells last until the next split, and no longer than the record. */
struct bfs_split {
    BFS_ARRAY(struct bfs_split_cell) cells;
    struct bfs_slice within; /* holds every cell */
    bool has_stray_quote;
    struct bfs_buffer unquoted;
};

/* Gives at least one cell. -EINVAL is a bad row. */
int bfs_split_record(struct bfs_split *split, struct bfs_slice record, struct bfs_dialect dialect,
                     struct bfs_err *err);
/* Splits what it can of a record that may be unreadable, to learn its shape: quotes and controls
 * are dropped, and what is not UTF-8 is read as Latin-1. -EINVAL if it has too many cells. */
int bfs_split_roughly(struct bfs_split *split, struct bfs_slice record, struct bfs_dialect dialect,
                      struct bfs_err *err);
/* Whether a record has nothing but delimiters and spaces. */
bool bfs_split_is_bare(struct bfs_slice record);

/* What a cell spells as a name. A space before a quote hides the quote from the splitter. */
static inline struct bfs_slice bfs_split_name(const struct bfs_split_cell *cell)
{
    struct bfs_slice name = bfs_slice_trim(cell->text);
    if (!cell->quoted && name.size >= 2 && name.data[0] == '"' && name.data[name.size - 1] == '"')
        return bfs_slice_trim((struct bfs_slice){ name.data + 1, name.size - 2 });
    return name;
}

/* Whether a cell is \N, which is NULL where backslashes are escapes. */
static inline bool bfs_split_is_null_escape(struct bfs_slice text)
{
    return text.size == 2 && text.data[0] == '\\' && text.data[1] == 'N';
}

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
