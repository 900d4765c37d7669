/* A file or a stream to be loaded. A file is open only while it is read, so there may be many. */
#pragma once

#include <time.h>

#include "layout/base/error.h"

struct bfs_source {
    const char *path;         /* "-" for standard input */
    const char *name;         /* what it is loaded as */
    bool is_stream;           /* it can be read only once */
    int spool;                /* a stream's nameless copy, or -1 */
    struct timespec modified; /* UTIME_NOW for a stream */
};

typedef int bfs_source_consumer(void *context, struct bfs_slice bytes, struct bfs_err *err);

/* Borrows path and name. A NULL name stands for the base name, which a stream does not have. */
int bfs_source_prepare(const char *path, const char *name, struct bfs_source *out,
                       struct bfs_err *err);
/* Lets a stream be read more than once, by copying it to a private file in TMPDIR. */
int bfs_source_spool(struct bfs_source *source, struct bfs_err *err);
/* Passes on all its bytes, showing progress under verb. Fails if the file changes meanwhile. */
int bfs_source_read(struct bfs_source *source, const char *verb, bfs_source_consumer *consume,
                    void *context, struct bfs_err *err);
/* For sentences. */
const char *bfs_source_label(const struct bfs_source *source);
void bfs_source_close(struct bfs_source *source);

/* Writes all the bytes in order. Returns 0 or a negative errno. */
int bfs_source_write(int fd, struct bfs_slice bytes);
