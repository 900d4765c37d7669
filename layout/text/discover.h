/* Input read with no table to read it into: its columns' names and each cell's text. It decodes,
 * frames and splits exactly as the parser does. Used by one thread at a time. */
#pragma once

#include "layout/base/error.h"
#include "layout/text/input.h"

enum bfs_found_kind {
    BFS_FOUND_BARE,   /* a delimited cell; empty means NULL */
    BFS_FOUND_QUOTED, /* a delimited cell in quotes */
    BFS_FOUND_JSON_NULL,
    BFS_FOUND_JSON_BOOLEAN,
    BFS_FOUND_JSON_NUMBER,
    BFS_FOUND_JSON_STRING,
    BFS_FOUND_JSON_NESTED,
};

struct bfs_found_cell {
    size_t column;
    enum bfs_found_kind kind;
    struct bfs_slice text; /* unquoted and unescaped */
    char delimiter;        /* of its row; 0 in JSON */
    unsigned long long line;
};

/* Slices die when a call returns. A negative errno ends the reading and is passed on. */
struct bfs_discovery_sink {
    /* Columns are numbered from 0 as they are announced: by the header, or a key's first use. */
    int (*column)(void *context, struct bfs_slice name, struct bfs_err *err);
    int (*cell)(void *context, const struct bfs_found_cell *cell, struct bfs_err *err);
    void *context;
};

struct bfs_discovery;

/* Borrows options and sink. Under input.header=absent the columns are column1, column2 and so on.
 */
int bfs_discovery_create(const struct bfs_input_options *options,
                         const struct bfs_discovery_sink *sink, struct bfs_discovery **out,
                         struct bfs_err *err);
/* A row that cannot be split is passed over, and left for the parser to refuse. */
int bfs_discovery_feed(struct bfs_discovery *discovery, struct bfs_slice bytes,
                       struct bfs_err *err);
int bfs_discovery_finish(struct bfs_discovery *discovery, struct bfs_err *err);
/* Accepts NULL. */
void bfs_discovery_free(struct bfs_discovery *discovery);
