/* _consumers/: a folder for each consumer, holding pending, commit and lag. */
#pragma once

#include "fs/mount/node.h"

extern const struct bfs_node_kind bfs_consumers_kind;

/* The files of one consumer. */
extern const struct bfs_node_kind bfs_pending_kind;
extern const struct bfs_node_kind bfs_commit_kind;
int bfs_consumer_print_lag(struct bfs_call *call, const struct bfs_node *node,
                           struct bfs_buffer *out);
