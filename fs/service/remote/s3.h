/* Signed requests to one bucket of S3, or of a server that speaks its protocol. Any thread. */
#pragma once

#include "fs/service/remote/http.h"
#include "layout/lake/warehouse.h"

struct bfs_s3 {
    struct bfs_warehouse warehouse;
    struct bfs_http *http;
    struct bfs_buffer url;        /* s3://BUCKET/PREFIX */
    struct bfs_buffer bucket_url; /* http(s)://..., with no closing slash */
    struct bfs_buffer prefix;     /* of every object: empty, or ending with a slash */
    struct bfs_buffer signing_scope;
    char *scratch_folder;
};

struct bfs_s3_call {
    const char *doing; /* for a sentence: "read", "write" */
    const char *key;   /* below the prefix */
    bool is_of_bucket; /* and then the key is only for a sentence */
    const char *query; /* or NULL: escaped, with its names in order, as a signature wants them */
    struct bfs_http_request request; /* less its URL and signature; the last two headers are free */
};

/* Fills a zeroed client from a URL and the environment. Free it whatever the outcome. */
int bfs_s3_init(struct bfs_s3 *s3, const char *url, const char *scratch_folder,
                struct bfs_err *err);
void bfs_s3_free(struct bfs_s3 *s3);
/* Returns 0 only for a success. No such key is -ENOENT, a condition that fails -EEXIST, and a
 * clash with another conditional write -EBUSY. The caller frees the reply's body. */
int bfs_s3_call(struct bfs_s3 *s3, struct bfs_s3_call call, struct bfs_http_reply *reply,
                struct bfs_err *err);

/* s3_upload.c */

/* The header by which the server checks what it gets. */
struct bfs_s3_checksum {
    char header[40];
};
struct bfs_s3_checksum bfs_s3_checksum_of(struct bfs_slice bytes);
/* All of a file, streamed; in parts, if it is large. */
int bfs_s3_upload(struct bfs_s3 *s3, const char *key, int fd, struct bfs_err *err);

/* s3_warehouse.c */

/* url is s3://BUCKET[/PREFIX]. Files on their way are kept, nameless, in scratch_folder. Checks the
 * environment, and sends nothing. */
int bfs_warehouse_open_s3(const char *url, const char *scratch_folder, struct bfs_warehouse **out,
                          struct bfs_err *err);
