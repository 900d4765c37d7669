/* _key/: the row of a primary key, by name. */
#pragma once

#include "fs/mount/node.h"

extern const struct bfs_node_kind bfs_keys_kind;
