/* Strict UTF-8: no overlong forms, no surrogates, nothing past U+10FFFF. */
#pragma once

#include <stdint.h>

#include "layout/base/slice.h"

/* The size of the first character; 0 when text is empty or begins with no valid one. */
size_t bfs_utf8_character_size(struct bfs_slice text);
/* How many leading bytes are whole, valid characters. */
size_t bfs_utf8_valid_prefix(struct bfs_slice text);
/* Whether the first character is a C0 or C1 control or DEL. text must not be empty. */
bool bfs_utf8_is_control(struct bfs_slice text);
/* Whether text is valid and has no control character. */
bool bfs_utf8_is_printable(struct bfs_slice text);
/* The number of characters in valid text. */
size_t bfs_utf8_length(struct bfs_slice text);
/* Writes a code point and returns its size. */
size_t bfs_utf8_encode(uint32_t code_point, char out[4]);
