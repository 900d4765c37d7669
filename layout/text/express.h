/* Decides when a stream goes to a quick reader (quick.h), and shares a large feed among threads. */
#pragma once

#include "layout/text/quick.h"

/* Zeroed is ready. */
struct bfs_express {
    size_t pause_rows; /* that the careful reader takes before the next try */
    size_t last_pause_rows;
    bool is_bumpy; /* the last run ended early, so parts read ahead of it would be wasted */
};

/* Whether the framer is between two ordinary lines, with enough of them left to be worth a run. */
static inline bool bfs_express_is_due(struct bfs_express *express, const struct bfs_framer *framer)
{
    if (framer->input.size < (size_t)4 * BFS_QUICK_SLACK_BYTES)
        return false;
    if (express->pause_rows > 0) {
        express->pause_rows--;
        return false;
    }
    return framer->place == BFS_PLACE_START && framer->line_ends == BFS_LINE_ENDS_NEWLINE &&
           framer->tail.size == 0 && !framer->discarding && !framer->after_return &&
           !framer->in_array;
}

/* Fills in the run's input and lines from the framer, and moves the framer past the rows that were
 * taken, which may be none. crew may be NULL. */
int bfs_express_take(struct bfs_express *express, struct bfs_framer *framer,
                     struct bfs_quick_run *run, const struct bfs_parser_crew *crew,
                     struct bfs_err *err);
