#include "layout/base/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bfs_io_fault *_Atomic installed_fault;

void bfs_io_set_fault(bfs_io_fault *fault)
{
    installed_fault = fault;
}

static int injected(enum bfs_io_call call, int fd)
{
    bfs_io_fault *fault = installed_fault;
    return fault == NULL ? 0 : fault(call, fd);
}

static int outcome(int result)
{
    return result < 0 ? -errno : result;
}

int bfs_io_open(int folder, const char *name, int flags)
{
    int rc = injected(BFS_IO_OPEN, folder);
    return rc < 0 ? rc : outcome(openat(folder, name, flags | O_CLOEXEC | O_NOFOLLOW, 0600));
}

int bfs_io_open_folder(int parent, const char *name)
{
    int rc = outcome(mkdirat(parent, name, 0700));
    if (rc == 0)
        rc = bfs_io_sync(parent);
    if (rc < 0 && rc != -EEXIST)
        return rc;
    return bfs_io_open(parent, name, O_RDONLY | O_DIRECTORY);
}

int bfs_io_create_shared(int folder, const char *name)
{
    int rc = injected(BFS_IO_OPEN, folder);
    return rc < 0 ? rc : outcome(openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
}

int bfs_io_open_shared_folder(int parent, const char *name, bool makes, bool follows_link)
{
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | (follows_link ? 0 : O_NOFOLLOW);
    int rc = injected(BFS_IO_OPEN, parent);
    if (rc == 0)
        rc = outcome(openat(parent, name, flags));
    if (rc != -ENOENT || !makes)
        return rc;
    rc = outcome(mkdirat(parent, name, 0777));
    if (rc == 0 || rc == -EEXIST)
        rc = bfs_io_sync(parent);
    return rc < 0 ? rc : outcome(openat(parent, name, flags));
}

int bfs_io_open_scratch(const char *path)
{
    int rc = injected(BFS_IO_OPEN, AT_FDCWD);
    if (rc == 0)
        rc = outcome(open(path, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600));
    char name[PATH_MAX];
    if (rc != -EOPNOTSUPP || snprintf(name, sizeof(name), "%s/scratch-XXXXXX", path) >= PATH_MAX)
        return rc;
    rc = outcome(mkostemp(name, O_CLOEXEC));
    if (rc >= 0)
        unlink(name);
    return rc;
}

void bfs_io_close(int fd)
{
    if (fd >= 0)
        close(fd);
}

int bfs_io_read(int fd, void *data, size_t size_bytes, uint64_t offset)
{
    int rc = injected(BFS_IO_READ, fd);
    for (size_t done = 0; rc == 0 && done < size_bytes;) {
        ssize_t got = pread(fd, (char *)data + done, size_bytes - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            rc = -EIO;
        else if (errno != EINTR)
            rc = -errno;
    }
    return rc;
}

int bfs_io_write(int fd, const void *data, size_t size_bytes, uint64_t offset)
{
    int rc = injected(BFS_IO_WRITE, fd);
    for (size_t done = 0; rc == 0 && done < size_bytes;) {
        const char *rest = (const char *)data + done;
        ssize_t put = pwrite(fd, rest, size_bytes - done, (off_t)(offset + done));
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            rc = -errno;
    }
    return rc;
}

int bfs_io_size(int fd, uint64_t *size_bytes)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    *size_bytes = (uint64_t)status.st_size;
    return 0;
}

int bfs_io_truncate(int fd, uint64_t size_bytes)
{
    int rc = injected(BFS_IO_TRUNCATE, fd);
    return rc < 0 ? rc : outcome(ftruncate(fd, (off_t)size_bytes));
}

int bfs_io_sync(int fd)
{
    int rc = injected(BFS_IO_SYNC, fd);
    return rc < 0 ? rc : outcome(fdatasync(fd));
}

int bfs_io_sync_filesystem(int fd)
{
    return outcome(syncfs(fd));
}

void bfs_io_start_writeback(int fd, uint64_t offset, uint64_t size_bytes)
{
    /* Without a WAIT flag this consumes no write error; the next sync still reports it. */
    sync_file_range(fd, (off_t)offset, (off_t)size_bytes, SYNC_FILE_RANGE_WRITE);
}

int bfs_io_remove(int folder, const char *name)
{
    int rc = injected(BFS_IO_REMOVE, folder);
    return rc < 0 ? rc : outcome(unlinkat(folder, name, 0));
}

int bfs_io_remove_empty_folder(int parent, const char *name)
{
    int rc = injected(BFS_IO_REMOVE, parent);
    return rc < 0 ? rc : outcome(unlinkat(parent, name, AT_REMOVEDIR));
}

int bfs_io_rename(int folder, const char *from, const char *to, bool replaces)
{
    int rc = injected(BFS_IO_RENAME, folder);
    if (rc < 0)
        return rc;
    rc = outcome(renameat2(folder, from, folder, to, replaces ? 0 : RENAME_NOREPLACE));
    if (rc != -EINVAL || replaces)
        return rc;
    rc = outcome(linkat(folder, from, folder, to, 0)); /* NFS lacks the flag */
    return rc < 0 ? rc : outcome(unlinkat(folder, from, 0));
}

int bfs_io_list(int folder, int (*visit)(void *context, const char *name), void *context)
{
    int fd = bfs_io_open(folder, ".", O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return fd;
    DIR *listing = fdopendir(fd);
    if (listing == NULL) {
        close(fd);
        return -ENOMEM;
    }
    int rc = 0;
    while (rc == 0) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (entry == NULL) {
            rc = -errno;
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            rc = visit(context, entry->d_name);
    }
    closedir(listing);
    return rc;
}
