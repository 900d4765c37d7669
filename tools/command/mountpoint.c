#include "tools/command/mountpoint.h"

#include <mntent.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOUNT_TABLE "/proc/self/mounts"
#define MOUNT_TYPE "fuse.bucketfs"

struct listing {
    FILE *file;
    struct mntent entry;
    char line[9 * PATH_MAX]; /* two paths, where a byte may take four, and the options */
};

static bool next_mount(struct listing *listing)
{
    return getmntent_r(listing->file, &listing->entry, listing->line, sizeof(listing->line));
}

/* The kernel writes '#' in a source as \043, the one escape that getmntent() leaves in. */
static void copy_source(const char *escaped, char out[PATH_MAX])
{
    size_t size = 0;
    while (*escaped != '\0' && size < PATH_MAX - 1) {
        bool is_hash = strncmp(escaped, "\\043", 4) == 0;
        out[size++] = is_hash ? '#' : *escaped;
        escaped += is_hash ? 4 : 1;
    }
    out[size] = '\0';
}

static void describe(const struct mntent *entry, struct bfs_mountpoint *out)
{
    const char *owner = hasmntopt(entry, "user_id");
    out->is_mounted = true;
    out->is_bucketfs = strcmp(entry->mnt_type, MOUNT_TYPE) == 0;
    out->owner = owner == NULL ? 0 : (uid_t)strtoul(owner + strlen("user_id="), NULL, 10);
    snprintf(out->type, sizeof(out->type), "%s", entry->mnt_type);
    copy_source(entry->mnt_fsname, out->source);
}

int bfs_mountpoint_find(const char *path, struct bfs_mountpoint *out, struct bfs_err *err)
{
    *out = (struct bfs_mountpoint){ 0 };
    struct listing listing = { .file = setmntent(MOUNT_TABLE, "r") };
    if (listing.file == NULL)
        return bfs_err_system(err, -errno, "cannot read " MOUNT_TABLE);
    while (next_mount(&listing)) {
        /* An automounter's trigger is there to be mounted over. */
        if (strcmp(listing.entry.mnt_dir, path) == 0 &&
            strcmp(listing.entry.mnt_type, "autofs") != 0)
            describe(&listing.entry, out);
    }
    endmntent(listing.file);
    return 0;
}

bool bfs_mountpoint_shows_store(const char *store)
{
    struct listing listing = { .file = setmntent(MOUNT_TABLE, "r") };
    if (listing.file == NULL)
        return false;
    bool found = false;
    while (!found && next_mount(&listing)) {
        struct bfs_mountpoint mount;
        describe(&listing.entry, &mount);
        found = mount.is_bucketfs && strcmp(mount.source, store) == 0;
    }
    endmntent(listing.file);
    return found;
}

/* statfs, because the kernel never answers it from a cache. */
bool bfs_mountpoint_is_dead(const char *path)
{
    struct statfs status;
    return statfs(path, &status) != 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

static int detach_as_user(const char *path, struct bfs_err *err)
{
    char *words[] = { "fusermount3", "-u", "-z", "--", (char *)path, NULL };
    pid_t pid;
    int code = posix_spawnp(&pid, words[0], NULL, NULL, words, environ);
    if (code != 0)
        return bfs_err_system(err, -code, "cannot run fusermount3 (package fuse3) to unmount %s",
                              path);
    int status;
    if (waitpid(pid, &status, 0) < 0)
        return bfs_err_system(err, -errno, "cannot wait for fusermount3");
    if (status != 0 && access("/etc/mtab", F_OK) != 0)
        return bfs_err_set(err, -ENOENT,
                           "cannot unmount %s, as fusermount3 needs /etc/mtab; as root, run "
                           "`ln -s " MOUNT_TABLE " /etc/mtab`",
                           path);
    if (status != 0)
        return bfs_err_set(err, -EPERM, "cannot unmount %s; only its owner or root may", path);
    return 0;
}

int bfs_mountpoint_detach(const char *path, struct bfs_err *err)
{
    if (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        return 0;
    if (errno == EPERM)
        return detach_as_user(path, err);
    return bfs_err_system(err, -errno, "cannot unmount %s", path);
}
