/* The linker sends the program's calls of the C library here; meson.build lists them. That is one
 * step below layout/base/io.h, so that LMDB's own writes and syncs are seen as they are. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct sync_watch {
    char failed_path[PATH_MAX]; /* of the first that failed, or "" */
    int failed_errno;
    bool was_within_write;
    uint64_t later_syncs; /* of the same path */
};

/* The caller zeroes it. */
extern struct sync_watch sync_watch;

/* While set, syncing a whole filesystem saves nothing. */
extern bool is_observing;
