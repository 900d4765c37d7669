/* One line on standard error that shows how far a transfer is. Off a terminal it prints nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct bfs_progress {
    const char *verb;
    uint64_t total_bytes; /* 0 if unknown */
    uint64_t done_bytes;
    int64_t drawn_ms;
    bool visible;
};

struct bfs_progress bfs_progress_start(const char *verb, uint64_t total_bytes);
void bfs_progress_advance(struct bfs_progress *progress, uint64_t size_bytes);
/* Erases the line. */
void bfs_progress_end(const struct bfs_progress *progress);
