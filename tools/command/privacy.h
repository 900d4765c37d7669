/* Keeps other users out of a store's folder, and so out of the default warehouse within it. */
#pragma once

#include "tools/command/mount_options.h"

/* Closes a folder that exists to all but its owner. One that also holds files that are not a
 * store's may be there for others too, and keeps its mode; a shared mount then refuses it, as it
 * does a folder of another user's. A read-only mount changes no mode. */
int bfs_privacy_ensure(const char *store, const struct bfs_mount_options *options,
                       struct bfs_err *err);
