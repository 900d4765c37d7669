/* Which column each cell of a delimited row goes to. All of it works on the cells last split. */
#pragma once

#include "layout/text/delimited.h"

static inline bool bfs_mapping_ignores_unknown(const struct bfs_delimited *reader)
{
    return reader->target->options.unknown_fields == BFS_UNKNOWN_IGNORE;
}

static inline int bfs_mapping_split(struct bfs_delimited *reader, struct bfs_slice text,
                                    char delimiter, struct bfs_err *err)
{
    reader->split.spaced = reader->spaced;
    reader->target->delimiter = delimiter;
    return bfs_split_record(&reader->split, text, delimiter, err);
}

/* width is the number of columns, or of those without a preset. */
int bfs_mapping_by_position(struct bfs_delimited *reader, size_t width, struct bfs_err *err);
/* A fault in the header is remembered, and gives -EINVAL. */
int bfs_mapping_by_header(struct bfs_delimited *reader, struct bfs_err *err);
/* The columns have changed from `former`: each cell stays with its field, or is passed over if that
 * was dropped. Any header has just been split. */
int bfs_mapping_carry(struct bfs_delimited *reader, const struct bfs_schema *former,
                      struct bfs_err *err);
/* Splits the record, and makes it the header. */
int bfs_mapping_take_header(struct bfs_delimited *reader, const struct bfs_record *record,
                            char delimiter, struct bfs_err *err);
/* Remembers err as the reason why no row can be read until the next header. Returns -EINVAL. */
int bfs_mapping_refuse_rows(struct bfs_delimited *reader, struct bfs_err *err);

/* Whether the cells past `width` are only the mark of trailing delimiters. */
bool bfs_mapping_is_padded(const struct bfs_delimited *reader, size_t width);
/* For a cell that goes to no column: takes a change type, and refuses a value that would be lost.
 */
int bfs_mapping_check_unnamed(const struct bfs_delimited *reader, size_t cell, struct bfs_err *err);
int bfs_mapping_refuse_width(const struct bfs_delimited *reader, struct bfs_slice text,
                             struct bfs_err *err);

/* Fills the row from the first `width` cells. Returns 1, or a negative errno. */
static inline int bfs_mapping_fill(const struct bfs_delimited *reader, size_t width,
                                   struct bfs_batch *batch, struct bfs_err *err)
{
    const struct bfs_split *split = &reader->split;
    for (size_t i = 0; i < width; i++) {
        const struct bfs_split_cell *cell = &split->cells.items[i];
        uint32_t column = reader->columns[i];
        int rc = column >= BFS_CELL_IGNORED
                     ? bfs_mapping_check_unnamed(reader, i, err)
                     : bfs_target_read_text(reader->target, batch, column, cell->text, cell->quoted,
                                            split->within, err);
        if (rc < 0)
            return rc;
    }
    for (size_t i = width; i < width + reader->absent_count; i++) {
        int rc = bfs_target_set_absent(reader->target, batch, reader->columns[i], err);
        if (rc < 0)
            return rc;
    }
    return 1;
}
