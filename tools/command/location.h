/* Where a path really is, which bind mounts hide. All paths are resolved ones. */
#pragma once

#include <stdbool.h>

/* Whether the path is the folder or lies below it, by name or within their filesystem. */
bool bfs_location_is_within(const char *path, const char *folder);
