/* Memory that is handed out in pieces and freed all at once: a syntax tree lives in one. */
#pragma once

#include "layout/base/slice.h"

/* Zeroed is empty. A copy of it is a mark that bfs_arena_rewind() can go back to. */
struct bfs_arena {
    struct bfs_arena_chunk *newest;
    size_t used_bytes; /* of the newest chunk */
};

/* Aligned for any type, and not zeroed. NULL when memory ran out. */
void *bfs_arena_allocate(struct bfs_arena *arena, size_t size_bytes);
/* Frees everything allocated since mark was copied from the arena. */
void bfs_arena_rewind(struct bfs_arena *arena, struct bfs_arena mark);
/* Leaves an empty arena. */
void bfs_arena_free(struct bfs_arena *arena);
