/* What can be told of a delimited line without a table. */
#pragma once

#include "layout/text/split.h"

struct bfs_shape {
    size_t width;
    size_t reach; /* up to its last filled cell */
    size_t filled;
    size_t numbers; /* cells that start like one */
    size_t values;  /* cells that can be no name: numbers, times of day and KEY=VALUE */
    size_t words;
    bool starts_empty;
    bool starts_with_number;
    bool spaced;       /* every delimiter has a space after it */
    bool is_comment;   /* it starts with "# " or "##" */
    bool is_prose;     /* its delimiters are a sentence's punctuation: "Sales, March 2024" */
    bool has_caption;  /* its first cell is such as "Source: own count" or "Printed by:" */
    bool has_quantity; /* a word after a cell's first is a number, and no year */
};

struct bfs_shape bfs_shape_of(const struct bfs_split *split);

/* Whether the line speaks of a table and is no part of it, however many cells it has. */
static inline bool bfs_shape_is_remark(const struct bfs_shape *shape)
{
    return shape->is_comment || shape->is_prose;
}

bool bfs_shape_is_comment(struct bfs_slice text);
bool bfs_shape_starts_like_number(struct bfs_slice text);
/* Whether text has digits and no letters, as a number, a date or a time has. */
bool bfs_shape_is_numeric(struct bfs_slice text);
bool bfs_shape_is_year(struct bfs_slice text);
