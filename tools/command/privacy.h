/* Keeps other users out of a store's folder, and so out of the default warehouse within it. */
#pragma once

#include <stdbool.h>

#include "layout/base/error.h"

/* Closes a folder that exists to all but its owner. One that also holds files that are not a
 * store's may be there for others too, and keeps its mode; a shared mount then refuses it, as it
 * does a folder of another user's. */
int bfs_privacy_ensure(const char *store, bool is_shared, struct bfs_err *err);
