/* Finds where the cells of delimited text end, 64 bytes at a time and without a branch for each. */
#pragma once

#include <stdint.h>

#include "layout/base/slice.h"

enum {
    BFS_CELL_ENDS_SLACK = 64
};

struct bfs_cell_ends {
    uint32_t *positions; /* the caller's: room for one a byte of text, and the slack */
    size_t count;
    size_t newlines;         /* among them */
    bool is_cut_short;       /* by something other than the end of the text */
    bool has_doubled_quotes; /* these two may be true for no reason */
    bool has_quoted_newlines;
};

/* Lists each delimiter and newline outside quotes. text starts a row, and the slack after it may be
 * read. The list stops at the first byte that strict RFC 4180 in UTF-8 would not have, or a NUL. */
void bfs_cell_ends_find(struct bfs_slice text, char delimiter, bool uses_avx2,
                        struct bfs_cell_ends *ends);
