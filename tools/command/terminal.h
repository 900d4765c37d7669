/* Users' text made safe to show on a terminal. */
#pragma once

#include "layout/base/buffer.h"

/* Appends text as one line, with control characters, changes of writing direction and bytes that
 * are not UTF-8 written as escapes. Returns how many columns it takes up. */
size_t bfs_terminal_escape(struct bfs_slice text, struct bfs_buffer *out);
