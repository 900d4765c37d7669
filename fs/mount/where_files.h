/* _where/: each name in it is a condition, and its file holds the rows that match. */
#pragma once

#include "fs/mount/node.h"

extern const struct bfs_node_kind bfs_where_kind;
