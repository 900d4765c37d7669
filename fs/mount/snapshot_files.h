/* _snapshots/: a read-only copy of the table's tree for each id, tag and time. */
#pragma once

#include "fs/mount/node.h"

extern const struct bfs_node_kind bfs_snapshots_kind;
