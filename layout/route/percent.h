/* The %XX escapes of path names. */
#pragma once

#include "layout/base/buffer.h"

void bfs_percent_put(char byte, struct bfs_buffer *out);
/* Appends text with its escapes undone. A '%' without two hex digits stands for itself. */
void bfs_percent_decode(struct bfs_slice text, struct bfs_buffer *out);
