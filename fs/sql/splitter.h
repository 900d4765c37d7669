/* Finds where a statement may end in text that is still arriving. Looks at each byte once, and
 * knows only quotes, comments and brackets. */
#pragma once

#include "layout/base/slice.h"

enum bfs_split {
    BFS_SPLIT_NONE, /* the text ran out */
    BFS_SPLIT_SEMICOLON,
    BFS_SPLIT_LINE,  /* the end of a line that added tokens, with no bracket open */
    BFS_SPLIT_BLANK, /* the end of a line, before the statement's first token */
};

enum bfs_split_state {
    BFS_SPLIT_IN_CODE,
    BFS_SPLIT_IN_QUOTES,
    BFS_SPLIT_IN_LINE_COMMENT,
    BFS_SPLIT_IN_BLOCK_COMMENT,
};

/* Zeroed for each statement. Offsets count from the statement's start. */
struct bfs_splitter {
    enum bfs_split_state state;
    char quote;
    size_t open_brackets;
    size_t scanned;      /* bytes looked at, including the ';' or line end just found */
    size_t token_end;    /* after the last byte of any token; 0 before the first */
    size_t settled;      /* after the last token that more text cannot lengthen */
    size_t line_settled; /* what `settled` was at the last BFS_SPLIT_LINE */
};

/* Goes on to the next possible end. text begins with the text given before. */
enum bfs_split bfs_splitter_next(struct bfs_splitter *splitter, struct bfs_slice text);
/* Whether text, scanned as far as it goes, is only spaces and comments that may end here. */
bool bfs_splitter_is_blank(const struct bfs_splitter *splitter, struct bfs_slice text);
