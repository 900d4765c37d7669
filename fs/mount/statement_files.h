/* Files that take SQL. */
#pragma once

#include "fs/mount/node.h"

/* _ctl. Opened for reading and writing, it gives back that open file's results and errors. */
extern const struct bfs_node_kind bfs_control_kind;
/* _schema. Reads as generated text, and takes a draft's columns. */
extern const struct bfs_node_kind bfs_schema_kind;
