/* Lets the loop's reader serve a run of brief requests itself, without giving up the device.
 *
 * Giving it up costs two system calls a request, and often the waking of another thread, which is
 * more than a row costs to store. But a request that looks brief may yet wait, for a lock or for
 * memory. So a watcher looks in every millisecond while a sprint lasts, and takes the device from
 * a reader that it finds in the same request twice. A sprint begins only after many brief requests
 * in quick succession, so a quiet mount wakes no watcher. The caller does the locking. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "fs/mount/server.h"

enum {
    BFS_SPRINT_LOOK_MS = 1
};

/* Zeroed, it is at rest. */
struct bfs_sprint {
    unsigned streak; /* of brief requests that followed each other closely */
    int64_t last_ms;
    uint64_t last_number;
    uint64_t seen_number; /* at the watcher's last look */
    bool is_serving;      /* the last one, with the device */
    bool is_watched;
    uint64_t lone_handle; /* that has made the last lone_writes requests */
    uint64_t lone_writes;
};

/* Whether a message from the kernel is likely to take only microseconds. */
bool bfs_sprint_suits(const struct bfs_server *server, const void *message);
/* Is shown every message. A larger write suits too, while nobody else is asking for anything. */
bool bfs_sprint_has_lone_writer(struct bfs_sprint *sprint, const struct bfs_server *server,
                                const void *message);

/* For one that suits. Returns its number if the reader is to keep the device, or else 0. */
uint64_t bfs_sprint_begin(struct bfs_sprint *sprint, bool *wakes_watcher);
/* Whether the reader still has the device. */
bool bfs_sprint_end(struct bfs_sprint *sprint, uint64_t number);
/* For the watcher, as long as is_watched. True if it has taken the device, and must pass it on. */
bool bfs_sprint_look(struct bfs_sprint *sprint);
