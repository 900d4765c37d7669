/* Sizes, modes and free space. */
#include <sys/statvfs.h>
#include <unistd.h>

#include "fs/mount/request.h"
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

/* The one change allowed is no change: emptying a file that is always empty. */
static int check_change(const struct bfs_node *node, const struct stat *wanted, int fields,
                        struct bfs_err *err)
{
    if ((fields & (FUSE_SET_ATTR_MODE | FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)) != 0)
        return bfs_err_set(err, -EPERM,
                           "chmod and chown are not supported; only the user who mounted the store "
                           "can reach it");
    if ((fields & FUSE_SET_ATTR_SIZE) == 0)
        return bfs_err_set(err, -EPERM,
                           "a file's times cannot be set; copy without preserving them");
    if (node->kind->is_inlet && wanted->st_size == 0)
        return 0;
    return bfs_err_set(err, -EPERM,
                       "cannot truncate the %s file; to delete data, write DROP TABLE or DROP "
                       "PARTITION to _ctl",
                       node->label);
}

static void on_setattr(fuse_req_t fuse, fuse_ino_t id, struct stat *wanted, int fields,
                       struct fuse_file_info *info)
{
    struct bfs_request request;
    bfs_request_begin(&request, fuse, id);
    int rc = check_change(request.node, wanted, fields, &request.call.err);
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
