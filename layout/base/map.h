/* A hash table from bytes to pointers. Zeroed is empty. Not safe across threads.
 *
 * Keys are borrowed: each must stay unchanged while it is in the map, which is easiest when the
 * value owns it. */
#pragma once

#include <stdint.h>

#include "layout/base/slice.h"

struct bfs_map_slot {
    struct bfs_slice key;
    uint64_t hash;
    void *value; /* NULL in an empty slot */
};

struct bfs_map {
    struct bfs_map_slot *slots; /* visit every entry by walking all `capacity` of them */
    size_t capacity;
    size_t count;
};

void *bfs_map_get(const struct bfs_map *map, struct bfs_slice key);
/* Makes sure that this many bfs_map_put() cannot fail. False when memory ran out. */
bool bfs_map_reserve(struct bfs_map *map, size_t extra);
/* Adds or replaces. value must not be NULL. False when memory ran out. */
bool bfs_map_put(struct bfs_map *map, struct bfs_slice key, void *value);
/* Returns the value that was removed, or NULL. */
void *bfs_map_remove(struct bfs_map *map, struct bfs_slice key);
/* Frees the table, not the keys or values, and leaves an empty map. */
void bfs_map_free(struct bfs_map *map);
