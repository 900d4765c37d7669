/* The lines of a delimited stream that come while nothing is settled: titles, a header, or a first
 * row, from which the delimiter has to be told. */
#pragma once

#include "layout/text/delimited.h"

/* The delimiters that a record may have. Those it lacks are left out, but for the comma, which a
 * row of one cell is taken to have. */
struct bfs_candidates {
    char delimiters[sizeof(BFS_DELIMITERS)];
    size_t count;
};

struct bfs_candidates bfs_opening_candidates(const struct bfs_delimited *reader,
                                             struct bfs_slice text);
/* Returns how like a header text is under the delimiter that makes it most so, which it gives. */
int bfs_opening_judge(struct bfs_delimited *reader, struct bfs_slice text, char *delimiter,
                      struct bfs_err *err);
/* As bfs_delimited_read(). */
int bfs_opening_read(struct bfs_delimited *reader, const struct bfs_framer *framer,
                     const struct bfs_record *record, struct bfs_batch *batch, struct bfs_err *err);
