/* AWS's Signature Version 4. Any thread.
 *
 * libcurl's own signing is not used, because its releases disagree: those before 8.14 do not escape
 * a catalog's path a second time, and 8.14 to 8.18 sign an escaped '+' in a query as a space. */
#pragma once

#include "fs/service/remote/http.h"
#include "fs/service/remote/secrets.h"

struct bfs_sigv4_scope {
    char region[64];
    char service[64];
};

/* A NULL region is the environment's. */
int bfs_sigv4_scope_init(struct bfs_sigv4_scope *scope, const char *region, const char *service,
                         struct bfs_err *err);
/* Signs a request and sends it with bfs_http_send(). The URL has a path. Its query, if any, is in
 * canonical form: NAME=VALUE pairs in order, escaped by bfs_url_put_escaped(). Only a request to S3
 * may have a file as its body. */
int bfs_sigv4_send(struct bfs_http *http, const struct bfs_sigv4_scope *scope,
                   const struct bfs_aws_credentials *credentials, struct bfs_http_request request,
                   struct bfs_http_reply *reply, struct bfs_err *err);
