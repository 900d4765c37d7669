/* Cuts SQL text into whole statements, each with its ';'.
 *
 * _ctl runs an unfinished statement at the last close, when nobody can read its error. Sending only
 * whole statements means that input which breaks off never runs, and that every error is seen. */
#pragma once

#include "fs/sql/splitter.h"
#include "layout/base/buffer.h"

/* Zeroed is empty. The owner adds to `text` and frees it. */
struct bfs_statements {
    struct bfs_buffer text;
    size_t start; /* of the statement under way */
    struct bfs_splitter splitter;
};

/* Yields the next statement, which lives until the next call, and returns 1; or returns 0 when it
 * needs more text. With at_end, what remains counts as a statement. */
int bfs_statements_next(struct bfs_statements *statements, bool at_end, struct bfs_slice *out,
                        struct bfs_err *err);
/* Whether a statement has begun after the last that was yielded. */
bool bfs_statements_has_more(const struct bfs_statements *statements);
/* After -EINVAL: appends the line on which something was left open, and a caret under it. */
void bfs_statements_point(const struct bfs_statements *statements, struct bfs_buffer *out);
