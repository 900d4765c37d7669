/* Sizes, modes and free space. */
#include <sys/statvfs.h>
#include <unistd.h>

#include "fs/mount/request.h"
#include "layout/base/clock.h"
#include "layout/base/limits.h"

static void reply_with_attributes(struct bfs_request *request, const struct fuse_file_info *info)
{
    struct bfs_handle *handle = info == NULL ? NULL : bfs_request_handle(info->fh);
    struct stat status;
    int rc = bfs_server_stat(request->server, &request->call, request->inode, handle, &status);
    if (rc < 0)
        bfs_request_end_looking(request, rc);
    else
        fuse_reply_attr(request->fuse, &status, 0);
}

static void on_getattr(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *info)
{
    struct bfs_request request;
    bfs_request_begin(&request, fuse, id);
    reply_with_attributes(&request, info);
}

static int change_access(struct bfs_request *request, const struct stat *wanted, int fields)
{
    const struct bfs_server *server = request->server;
    bool differs = ((fields & FUSE_SET_ATTR_MODE) != 0 &&
                    ((wanted->st_mode ^ request->node->mode) & ALLPERMS) != 0) ||
                   ((fields & FUSE_SET_ATTR_UID) != 0 && wanted->st_uid != server->owner) ||
                   ((fields & FUSE_SET_ATTR_GID) != 0 && wanted->st_gid != server->group);
    if (!differs || request->node->kind->takes_attributes)
        return 0;
    return bfs_err_set(&request->call.err, -EPERM,
                       "chmod and chown are not supported; only the user who mounted the store "
                       "can reach it");
}

static int change_size(struct bfs_call *call, const struct bfs_node *node, uint64_t size_bytes)
{
    if (node->kind->resize != NULL)
        return node->kind->resize(call, node, size_bytes);
    if (size_bytes == 0 && (node->kind->is_inlet || node->kind->save != NULL))
        return 0;
    return bfs_err_set(&call->err, -EPERM,
                       "cannot truncate the %s file; to delete data, write DROP TABLE or DROP "
                       "PARTITION to _ctl",
                       node->label);
}

static int change_time(struct bfs_call *call, const struct bfs_node *node,
                       const struct stat *wanted, int fields)
{
    if (!node->kind->takes_attributes)
        return bfs_err_set(&call->err, -EPERM,
                           "a file's times cannot be set; copy without preserving them");
    if (node->kind->set_time == NULL || (fields & FUSE_SET_ATTR_MTIME) == 0)
        return 0;
    int64_t time_ns;
    if ((fields & FUSE_SET_ATTR_MTIME_NOW) != 0)
        time_ns = bfs_clock_now_us() * 1000;
    else if (__builtin_mul_overflow(wanted->st_mtim.tv_sec, BFS_SECOND_US * 1000, &time_ns) ||
             __builtin_add_overflow(time_ns, wanted->st_mtim.tv_nsec, &time_ns))
        return bfs_err_set(&call->err, -ERANGE,
                           "a file's time must lie between the years 1678 and 2261; touch it");
    return node->kind->set_time(call, node, time_ns);
}

/* The time that comes with a new size is the kernel's doing, and no request of its own. */
static int change_attributes(struct bfs_request *request, const struct stat *wanted, int fields)
{
    bfs_server_settle(request->server, request->node);
    int rc = bfs_node_check_live(request->node, &request->call.err);
    if (rc == 0)
        rc = change_access(request, wanted, fields);
    if (rc < 0)
        return rc;
    if ((fields & FUSE_SET_ATTR_SIZE) != 0)
        return change_size(&request->call, request->node, (uint64_t)wanted->st_size);
    if ((fields & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)) != 0)
        return change_time(&request->call, request->node, wanted, fields);
    return 0;
}

static void on_setattr(fuse_req_t fuse, fuse_ino_t id, struct stat *wanted, int fields,
                       struct fuse_file_info *info)
{
    struct bfs_request request;
    bfs_request_begin(&request, fuse, id);
    int rc = change_attributes(&request, wanted, fields);
    if (rc < 0)
        bfs_request_end(&request, rc);
    else
        reply_with_attributes(&request, info);
}

static void on_access(fuse_req_t fuse, fuse_ino_t id, int wanted)
{
    mode_t mode = bfs_request_inode(fuse_req_userdata(fuse), id)->node.mode;
    bool denied = ((wanted & W_OK) != 0 && (mode & S_IWUSR) == 0) ||
                  ((wanted & X_OK) != 0 && (mode & S_IXUSR) == 0);
    fuse_reply_err(fuse, denied ? EACCES : 0);
}

static void on_statfs(fuse_req_t fuse, fuse_ino_t id)
{
    (void)id;
    const struct bfs_server *server = fuse_req_userdata(fuse);
    struct statvfs space;
    if (fstatvfs(server->store_folder, &space) < 0) {
        fuse_reply_err(fuse, errno);
        return;
    }
    space.f_namemax = BFS_MAX_NAME_BYTES;
    fuse_reply_statfs(fuse, &space);
}

void bfs_attribute_requests(struct fuse_lowlevel_ops *operations)
{
    operations->getattr = on_getattr;
    operations->setattr = on_setattr;
    operations->access = on_access;
    operations->statfs = on_statfs;
}
