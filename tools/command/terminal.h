/* Users' text made safe to show on a terminal. */
#pragma once

#include "layout/base/buffer.h"

/* Appends text as one line, with control characters, changes of writing direction and bytes that
 * are not UTF-8 written as escapes. Returns how many columns it takes up. */
size_t bfs_terminal_escape(struct bfs_slice text, struct bfs_buffer *out);
/* Appends a quoted JSON string, in which the same characters are JSON's escapes. */
void bfs_terminal_quote_json(struct bfs_slice text, struct bfs_buffer *out);
