/* _backup, which `bucketfs backup` reads: the whole store, as the stream of
 * fs/table/repair/backup.h. */
#pragma once

#include "fs/mount/node.h"

extern const struct bfs_node_kind bfs_backup_kind;
