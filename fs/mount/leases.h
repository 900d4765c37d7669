/* Lets the kernel keep names for a clock tick while somebody goes through many buckets or
 * partitions and nobody can change anything. Otherwise every path walk asks for each of its parts,
 * and `ls -l` walks twice for a file.
 *
 * Whoever is about to change something first ends all leases, by moving the kernel's epoch on. That
 * takes no lock in the kernel, and covers lookups that are under way. Linux has it from 6.16 on;
 * before that there are no leases. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bfs_leases {
    pthread_mutex_t lock; /* protects all below */
    int device;           /* or -1 if there are to be none */
    size_t changers;
    bool has_granted; /* since the epoch last moved */
    size_t streak;    /* lookups, each soon after the last */
    int64_t last_ms;  /* steady clock */
};

void bfs_leases_init(struct bfs_leases *leases);
void bfs_leases_destroy(struct bfs_leases *leases);
/* Before there are threads. Borrows the FUSE device. */
void bfs_leases_enable(struct bfs_leases *leases, int device);

/* Before a lookup looks at anything: whether its answer may be leased. */
bool bfs_leases_grant(struct bfs_leases *leases);
/* After one that found a bucket or a partition. */
void bfs_leases_note_lookup(struct bfs_leases *leases);
/* Grants none until there is another streak. */
void bfs_leases_pause(struct bfs_leases *leases);

/* Around a request that changes something, and for as long as a file is open for writing. */
void bfs_leases_begin_change(struct bfs_leases *leases);
void bfs_leases_end_change(struct bfs_leases *leases);
