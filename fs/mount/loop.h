/* Reads the kernel's requests, and runs them on as many threads as are needed. */
#pragma once

#include "fs/mount/server.h"

struct bfs_loop_config {
    struct bfs_server *server;
    struct fuse_session *session;
    int stop_event; /* an eventfd: anything written to it ends the loop */
    void (*ready)(void *context);
    void (*stopping)(void *context);
    void *context;
};

/* Returns when no request is under way and no thread is left. *disconnected says whether it was the
 * kernel that ended it. */
int bfs_loop_run(const struct bfs_loop_config *config, bool *disconnected, struct bfs_err *err);
