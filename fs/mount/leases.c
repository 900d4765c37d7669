#include "fs/mount/leases.h"

#include <linux/fuse.h>
#include <unistd.h>

#include "layout/base/clock.h"

enum {
    SHORTEST_STREAK = 128,
    LONGEST_PAUSE_MS = 50,
    NOTIFY_INC_EPOCH = 8, /* newer than some systems' <linux/fuse.h> */
};

void bfs_leases_init(struct bfs_leases *leases)
{
    *leases = (struct bfs_leases){ .lock = PTHREAD_MUTEX_INITIALIZER, .device = -1 };
}

void bfs_leases_destroy(struct bfs_leases *leases)
{
    pthread_mutex_destroy(&leases->lock);
}

static bool move_epoch(int device)
{
    struct fuse_out_header notice = { .len = sizeof(notice), .error = NOTIFY_INC_EPOCH };
    return write(device, &notice, sizeof(notice)) == sizeof(notice);
}

/* An older kernel refuses the notice. */
void bfs_leases_enable(struct bfs_leases *leases, int device)
{
    leases->device = move_epoch(device) ? device : -1;
}

bool bfs_leases_grant(struct bfs_leases *leases)
{
    pthread_mutex_lock(&leases->lock);
    if (leases->streak > 0 && bfs_clock_steady_ms() - leases->last_ms > LONGEST_PAUSE_MS)
        leases->streak = 0;
    bool grants = leases->device >= 0 && leases->streak >= SHORTEST_STREAK;
    leases->has_granted |= grants;
    pthread_mutex_unlock(&leases->lock);
    return grants;
}

void bfs_leases_note_lookup(struct bfs_leases *leases)
{
    pthread_mutex_lock(&leases->lock);
    leases->streak += leases->changers == 0;
    leases->last_ms = bfs_clock_steady_ms();
    pthread_mutex_unlock(&leases->lock);
}

void bfs_leases_pause(struct bfs_leases *leases)
{
    pthread_mutex_lock(&leases->lock);
    leases->streak = 0;
    pthread_mutex_unlock(&leases->lock);
}

/* The notice fails only once the kernel has let go of the mount. */
void bfs_leases_begin_change(struct bfs_leases *leases)
{
    pthread_mutex_lock(&leases->lock);
    leases->changers++;
    leases->streak = 0;
    if (leases->has_granted)
        leases->has_granted = !move_epoch(leases->device);
    pthread_mutex_unlock(&leases->lock);
}

void bfs_leases_end_change(struct bfs_leases *leases)
{
    pthread_mutex_lock(&leases->lock);
    leases->changers--;
    pthread_mutex_unlock(&leases->lock);
}
