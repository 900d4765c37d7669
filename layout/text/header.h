/* Telling a header from a row, and finding the columns that its cells name. Case and outer spaces
 * do not count. */
#pragma once

#include "layout/row/schema.h"
#include "layout/text/input.h"
#include "layout/text/split.h"

enum {
    BFS_MOST_TITLE_LINES = 32
};

/* In place of a column: where a cell goes that the header gives no name, or an unknown one. */
#define BFS_CELL_UNNAMED UINT32_MAX
#define BFS_CELL_CHANGE_TYPE (UINT32_MAX - 1)
#define BFS_CELL_NEW (UINT32_MAX - 2)
#define BFS_CELL_IGNORED (UINT32_MAX - 3)

/* What can be told of a line without a table. */
struct bfs_shape {
    size_t width;
    size_t reach; /* up to its last filled cell */
    size_t filled;
    size_t numbers; /* cells that start like one */
    bool starts_empty;
    bool starts_with_number;
    bool spaced; /* every delimiter has a space after it */
};

struct bfs_shape bfs_header_shape(const struct bfs_split *split);
/* Whether text has digits and no letters, as a number, a date or a time has. */
bool bfs_header_is_numeric(struct bfs_slice text);
/* The column that a cell names, or -1. */
int bfs_header_find(const struct bfs_schema *schema, const struct bfs_split_cell *cell);
/* How many cells name a column. */
size_t bfs_header_count_names(const struct bfs_schema *schema, const struct bfs_split *split);

enum bfs_likeness {
    BFS_LIKE_DATA,
    BFS_LIKE_FAULTY_HEADER, /* too much like a header to store, but some cell names no column */
    BFS_LIKE_HEADER,        /* every cell names a column */
};

enum bfs_likeness bfs_header_judge(const struct bfs_schema *schema, const struct bfs_split *split,
                                   bool ignore_unknown);
/* The stricter test for a line among rows: its cells name different columns, but for at most one
 * of three or more, which is no number. */
bool bfs_header_is_evident(const struct bfs_schema *schema, const struct bfs_split *split);
/* Gives the column of each cell. -EINVAL if no cell names a column, or two name the same one, or a
 * name is unknown and not to be ignored or added. */
int bfs_header_map(const struct bfs_schema *schema, const struct bfs_split *split,
                   enum bfs_unknown_fields unknown, uint32_t *columns, struct bfs_err *err);

/* Rules out nearly every row as a header, at the cost of a few instructions. */
struct bfs_header_filter {
    uint32_t sizes[32]; /* by the low bits of a name's first byte: a bit for each size, modulo 32 */
};

void bfs_header_filter_init(struct bfs_header_filter *filter, const struct bfs_schema *schema);

/* What a header's cell spells. A space before a quote hides the quote from the splitter. */
static inline struct bfs_slice bfs_header_name(const struct bfs_split_cell *cell)
{
    struct bfs_slice name = bfs_slice_trim(cell->text);
    if (!cell->quoted && name.size >= 2 && name.data[0] == '"' && name.data[name.size - 1] == '"')
        return bfs_slice_trim((struct bfs_slice){ name.data + 1, name.size - 2 });
    return name;
}

/* False if the cell cannot name a column. */
static inline bool bfs_header_filter_admits(const struct bfs_header_filter *filter,
                                            const struct bfs_split_cell *cell)
{
    struct bfs_slice name = bfs_header_name(cell);
    return name.size > 0 && (filter->sizes[name.data[0] & 31] >> name.size % 32 & 1) != 0;
}

/* False if neither of the first two cells can name a column. */
static inline bool bfs_header_filter_passes(const struct bfs_header_filter *filter,
                                            const struct bfs_split *split)
{
    for (size_t i = 0; i < BFS_MIN(split->cells.count, 2); i++) {
        if (bfs_header_filter_admits(filter, &split->cells.items[i]))
            return true;
    }
    return false;
}

/* What a cell with no name is called, such as the index that pandas and R write first: column1. */
struct bfs_default_name {
    char text[32];
};
struct bfs_default_name bfs_header_default_name(size_t cell);
