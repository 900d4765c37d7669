/* Cuts SQL text at each ';' outside quotes and comments.
 *
 * _ctl runs an unfinished statement at the last close, when nobody can read its error. Sending only
 * whole statements means that input which breaks off never runs, and that every error is seen. The
 * quotes and comments here must be those of the lexer in fs/sql. */
#pragma once

#include "layout/base/buffer.h"

/* Zeroed is empty. The owner adds to `text` and frees it. */
struct bfs_script {
    struct bfs_buffer text;
    size_t start;       /* of the statement under way */
    size_t scanned;     /* how far `closer` is known */
    const char *closer; /* what ends the quote or comment under way; NULL outside one */
    size_t opened;      /* where that began */
    size_t word_end;    /* past the last byte that is neither space nor comment; 0 if none */
};

/* Yields the next statement with its ';', which lives until the next call, and returns 1; or
 * returns 0 when it needs more text. With at_end, what remains counts as a statement. */
int bfs_script_next(struct bfs_script *script, bool at_end, struct bfs_slice *statement,
                    struct bfs_err *err);
/* After -EINVAL: the line on which something was left open, and a caret under the place. */
void bfs_script_point(const struct bfs_script *script, struct bfs_buffer *out);
