/* In place of http.c, in a build without libcurl. No client is ever made, so the rest is not
 * called. */
#include "fs/service/remote/http.h"

static int refuse(struct bfs_err *err)
{
    return bfs_err_set(
        err, -ENOTSUP,
        "this bucketfs was built without libcurl; install its headers and build again");
}

int bfs_http_create(const char *authorities, struct bfs_http **out, struct bfs_err *err)
{
    (void)authorities;
    *out = NULL;
    return refuse(err);
}

int bfs_http_send(struct bfs_http *http, const struct bfs_http_request *request,
                  struct bfs_http_reply *reply, struct bfs_err *err)
{
    (void)http;
    (void)request;
    (void)reply;
    return refuse(err);
}

void bfs_http_interrupt(struct bfs_http *http)
{
    (void)http;
}

void bfs_http_free(struct bfs_http *http)
{
    (void)http;
}
