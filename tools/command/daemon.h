/* The process that serves a mount: store, tiering, scheduler and FUSE, opened in that order. */
#pragma once

#include <limits.h>

#include "tools/command/mount_options.h"

struct bfs_daemon_config {
    char store[PATH_MAX]; /* both resolved */
    char mountpoint[PATH_MAX];
    struct bfs_mount_options options;
};

/* Serves in this process, and returns once it is unmounted and the store is closed. */
int bfs_daemon_run(const struct bfs_daemon_config *config, struct bfs_err *err);
/* Serves in a detached process, and returns once the mount answers. After a failure that process
 * is gone and the store is free. */
int bfs_daemon_start(const struct bfs_daemon_config *config, struct bfs_err *err);
