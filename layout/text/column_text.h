/* The text of a stretch of one column's cells, made by a loop for its type. It is what
 * bfs_print_cells() gives. */
#pragma once

#include "layout/text/print.h"

/* Cell i is bytes[offsets[i]] up to bytes[offsets[i + 1]], padded as a column's are. */
struct bfs_column_text {
    const char *bytes;
    const uint32_t *offsets;
    bool lacks_quotes; /* every cell belongs between two */
};

/* Where text goes that the column does not hold as it is. */
struct bfs_column_text_room {
    struct bfs_buffer bytes;
    uint32_t *offsets; /* one more than there are cells */
};

/* *out points into the batch or the room. False when memory ran out. */
bool bfs_column_text_make(const struct bfs_batch *batch, size_t index, size_t first_row,
                          size_t count, enum bfs_format format, struct bfs_column_text_room *room,
                          struct bfs_column_text *out);
