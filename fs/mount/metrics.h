/* _metrics: the figures of each table that its reader may read, in Prometheus's text format. */
#pragma once

#include "fs/mount/node.h"

int bfs_metrics_print(struct bfs_call *call, const struct bfs_node *node, struct bfs_buffer *out);
