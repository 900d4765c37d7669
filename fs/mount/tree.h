/* The folders: the root, whose folders are tables, and in each table its partitions. */
#pragma once

#include "fs/mount/node.h"

struct bfs_node bfs_tree_root(void);
