/* _follow/ and _changelog/: folders that list nothing, where a name says from when to follow. */
#pragma once

#include "fs/mount/node.h"

enum bfs_follow_variant {
    BFS_FOLLOW_ROWS,
    BFS_FOLLOW_CHANGES,
};

extern const struct bfs_node_kind bfs_follow_kind;
