#include "fs/sql/arena.h"

#include <stdalign.h>

#include "layout/base/array.h"

enum {
    CHUNK_BYTES = 16 << 10
};

struct bfs_arena_chunk {
    struct bfs_arena_chunk *older;
    size_t size_bytes;
    alignas(max_align_t) char bytes[];
};

void *bfs_arena_allocate(struct bfs_arena *arena, size_t size_bytes)
{
    size_t rounded = (size_bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (arena->newest == NULL || arena->newest->size_bytes - arena->used_bytes < rounded) {
        size_t chunk_bytes = BFS_MAX(rounded, (size_t)CHUNK_BYTES);
        struct bfs_arena_chunk *chunk = malloc(sizeof(*chunk) + chunk_bytes);
        if (chunk == NULL)
            return NULL;
        chunk->older = arena->newest;
        chunk->size_bytes = chunk_bytes;
        *arena = (struct bfs_arena){ .newest = chunk };
    }
    void *piece = arena->newest->bytes + arena->used_bytes;
    arena->used_bytes += rounded;
    return piece;
}

void bfs_arena_rewind(struct bfs_arena *arena, struct bfs_arena mark)
{
    while (arena->newest != mark.newest) {
        struct bfs_arena_chunk *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    *arena = mark;
}

void bfs_arena_free(struct bfs_arena *arena)
{
    bfs_arena_rewind(arena, (struct bfs_arena){ 0 });
}
