/* _options: a file for each option. Each write is one whole value. */
#pragma once

#include "fs/mount/node.h"

extern const struct bfs_node_kind bfs_options_kind;
