/* SQL's patterns: % is any run of characters, and _ is one. Case matters. An escape, if it is not
 * 0, makes the character after it stand for itself. */
#pragma once

#include "layout/base/slice.h"

bool bfs_like_matches(struct bfs_slice text, struct bfs_slice pattern, char escape);
/* What every text that matches begins with. */
struct bfs_slice bfs_like_prefix(struct bfs_slice pattern, char escape);
