/* The text of the generated files. Each appends to *out. */
#pragma once

#include "fs/mount/node.h"

int bfs_summary_buckets(struct bfs_call *call, const struct bfs_node *node, struct bfs_buffer *out);
int bfs_summary_errors(struct bfs_call *call, const struct bfs_node *node, struct bfs_buffer *out);
int bfs_summary_health(struct bfs_call *call, const struct bfs_node *node, struct bfs_buffer *out);
int bfs_summary_help(struct bfs_call *call, const struct bfs_node *node, struct bfs_buffer *out);
int bfs_summary_partitions(struct bfs_call *call, const struct bfs_node *node,
                           struct bfs_buffer *out);
int bfs_summary_rejects(struct bfs_call *call, const struct bfs_node *node, struct bfs_buffer *out);
int bfs_summary_schema(struct bfs_call *call, const struct bfs_node *node, struct bfs_buffer *out);
int bfs_summary_status(struct bfs_call *call, const struct bfs_node *node, struct bfs_buffer *out);
