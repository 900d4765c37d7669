/* As much XML as S3's replies need: the text of elements that hold no others. */
#pragma once

#include "layout/base/buffer.h"

/* Finds the next such element in *rest, and moves past it. Replaces the text of *out with its own,
 * with references resolved, and terminates it. */
bool bfs_xml_take(const char **rest, const char *name, struct bfs_buffer *out);
/* Whether it has an element of this name, empty or not, with attributes or none. */
bool bfs_xml_has(const char *document, const char *name);
/* Appends text, escaped. */
void bfs_xml_put_text(struct bfs_buffer *out, const char *text);
/* Undoes encoding-type=url, in which '+' is a space. */
void bfs_xml_decode_url(struct bfs_buffer *text);
