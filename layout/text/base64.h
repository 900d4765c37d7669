/* Base64 as in RFC 4648: the standard alphabet, padded, on one line. */
#pragma once

#include "layout/base/buffer.h"

void bfs_base64_encode(struct bfs_slice bytes, struct bfs_buffer *out);
/* out has room for text.size bytes. False unless text is just what the encoder would write. */
bool bfs_base64_decode(struct bfs_slice text, char *out, size_t *size_bytes);
