#include "layout/lake/warehouse.h"

#include "layout/base/array.h"

bool bfs_warehouse_is_key(const char *key)
{
    for (const char *part = key;; part++) {
        size_t size = strcspn(part, "/");
        if (size == 0 || (size <= 2 && strncmp(part, "..", size) == 0))
            return false;
        part += size;
        if (*part == '\0')
            return true;
    }
}

/* A local path keeps its leading slash, so it never equals a bucket's name. */
static const char *without_scheme(const char *location)
{
    static const char *const schemes[] = { "file://", "file:", "s3://", "s3a://", "s3n://" };
    for (size_t i = 0; i < BFS_COUNT(schemes); i++) {
        if (strncmp(location, schemes[i], strlen(schemes[i])) == 0)
            return location + strlen(schemes[i]);
    }
    return location[0] == '/' ? location : NULL;
}

const char *bfs_warehouse_key_of(const struct bfs_warehouse *warehouse, const char *location)
{
    const char *root = without_scheme(warehouse->url);
    const char *path = without_scheme(location);
    if (path != NULL && strcmp(warehouse->url, "s3:/") == 0) /* any bucket */
        return strncmp(location, "s3", strlen("s3")) == 0 && bfs_warehouse_is_key(path) ? path
                                                                                        : NULL;
    if (root == NULL || path == NULL)
        return NULL;
    size_t size = strlen(root);
    if (strncmp(path, root, size) != 0 || path[size] != '/')
        return NULL;
    return bfs_warehouse_is_key(path + size + 1) ? path + size + 1 : NULL;
}
