#include "fs/mount/sprint.h"

#include <linux/fuse.h>

#include "fs/mount/request.h"
#include "fs/mount/row_files.h"
#include "fs/mount/tree.h"
#include "layout/base/clock.h"

enum {
    SHORTEST_STREAK = 16,
    LONGEST_PAUSE_MS = 1,
    BRIEF_WRITE_BYTES = 2048,     /* larger ones are worth parsing side by side */
    LONE_WRITE_BYTES = 128 << 10, /* what cat writes: a third of a millisecond */
};

static bool takes_rows(const struct bfs_node *node)
{
    return node->kind == &bfs_append_kind;
}

/* A sync is only parked while another is running. */
static bool is_brief_write(const struct bfs_server *server, const struct fuse_write_in *write)
{
    return write->size <= BRIEF_WRITE_BYTES &&
           ((write->flags & O_DSYNC) == 0 || server->syncs.is_running);
}

/* The lookup of a built-in file may have to print it, to learn its size. A bucket's is mostly
 * known. */
static bool is_brief_lookup(const struct fuse_in_header *header, const struct bfs_node *folder)
{
    const char *name = (const char *)(header + 1);
    return strncmp(name, "_append", strlen("_append")) == 0 ||
           (name[0] != '_' && bfs_tree_is_live_folder(folder));
}

bool bfs_sprint_suits(const struct bfs_server *server, const void *message)
{
    const struct fuse_in_header *header = message;
    if (header->opcode == FUSE_FORGET || header->opcode == FUSE_BATCH_FORGET)
        return true;
    if (header->nodeid == 0 || server->barrier.count > 0)
        return false;
    const struct bfs_node *node = &bfs_request_inode(server, header->nodeid)->node;
    switch (header->opcode) {
    case FUSE_LOOKUP:
        return is_brief_lookup(header, node);
    case FUSE_GETATTR:
        return takes_rows(node) || node->kind->is_numerous || S_ISDIR(node->mode);
    case FUSE_OPEN:
    case FUSE_FLUSH:
    case FUSE_RELEASE:
        return takes_rows(node) || node->kind->is_numerous;
    case FUSE_READ:
        return bfs_request_inode(server, header->nodeid)->is_small;
    case FUSE_OPENDIR:
    case FUSE_READDIR:
    case FUSE_RELEASEDIR:
        return bfs_tree_is_live_folder(node);
    case FUSE_WRITE:
        return takes_rows(node) && is_brief_write(server, (const void *)(header + 1));
    case FUSE_FSYNC:
        return server->syncs.is_running;
    default:
        return false;
    }
}

bool bfs_sprint_has_lone_writer(struct bfs_sprint *sprint, const struct bfs_server *server,
                                const void *message)
{
    const struct fuse_in_header *header = message;
    const struct fuse_write_in *write = (const void *)(header + 1);
    bool suits = header->opcode == FUSE_WRITE && write->size <= LONE_WRITE_BYTES &&
                 (write->flags & O_DSYNC) == 0 && server->barrier.count == 0 &&
                 takes_rows(&bfs_request_inode(server, header->nodeid)->node);
    uint64_t handle = suits ? write->fh : 0;
    sprint->lone_writes = handle == sprint->lone_handle ? sprint->lone_writes + 1 : 0;
    sprint->lone_handle = handle;
    return suits && sprint->lone_writes >= SHORTEST_STREAK;
}

uint64_t bfs_sprint_begin(struct bfs_sprint *sprint, bool *wakes_watcher)
{
    int64_t now_ms = bfs_clock_steady_ms();
    if (now_ms - sprint->last_ms > LONGEST_PAUSE_MS)
        sprint->streak = 0;
    sprint->last_ms = now_ms;
    if (sprint->streak < SHORTEST_STREAK) {
        sprint->streak++;
        return 0;
    }
    *wakes_watcher = !sprint->is_watched;
    sprint->is_watched = true;
    sprint->is_serving = true;
    return ++sprint->last_number;
}

bool bfs_sprint_end(struct bfs_sprint *sprint, uint64_t number)
{
    if (!sprint->is_serving || sprint->last_number != number)
        return false;
    sprint->is_serving = false;
    return true;
}

bool bfs_sprint_look(struct bfs_sprint *sprint)
{
    if (sprint->seen_number != sprint->last_number) {
        sprint->seen_number = sprint->last_number;
        return false;
    }
    bool is_stuck = sprint->is_serving;
    sprint->is_serving = false;
    sprint->is_watched = false;
    sprint->streak = 0;
    return is_stuck;
}
