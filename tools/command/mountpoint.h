/* What the kernel has mounted, found without touching the mounts. All paths are resolved ones. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "layout/base/error.h"

struct bfs_mountpoint {
    bool is_mounted;
    bool is_bucketfs;
    uid_t owner;           /* of a bucketfs mount */
    char type[64];         /* "ext4" */
    char source[PATH_MAX]; /* of a bucketfs mount, its store */
};

/* Describes the topmost mount at path. */
int bfs_mountpoint_find(const char *path, struct bfs_mountpoint *out, struct bfs_err *err);
/* Whether the store is the source of any mount, dead or alive. */
bool bfs_mountpoint_shows_store(const char *store);
/* Whether the mount has lost its daemon. Only its owner can tell; to others it seems alive. */
bool bfs_mountpoint_is_dead(const char *path);
/* Takes the mount out of the tree even if files are open on it, as root or as its owner. */
int bfs_mountpoint_detach(const char *path, struct bfs_err *err);
