/* Undoes gzip or zstd, known by the first bytes, a bounded chunk at a time. Members may follow one
 * another, as when files are joined with cat. Anything else passes through without a copy. */
#pragma once

#include "layout/base/error.h"
#include "layout/text/lookahead.h"

enum bfs_packing {
    BFS_PACKING_UNKNOWN, /* at the start, or after a member */
    BFS_PACKING_NONE,
    BFS_PACKING_GZIP,
    BFS_PACKING_ZSTD,
};

/* Zeroed is a new stream. */
struct bfs_unpacker {
    struct bfs_lookahead lookahead;
    enum bfs_packing packing;
    bool packed;  /* a member has begun */
    bool brimful; /* the last chunk was full, so more may come without more input */
    struct z_stream_s *gzip;
    struct ZSTD_DCtx_s *zstd;
    char *chunk;
};

/* Returns 1 with bytes that last until the next call, 0 when the input is used up, or a negative
 * errno. A chunk in which damage shows is not given. */
int bfs_unpacker_next(struct bfs_unpacker *unpacker, struct bfs_slice *bytes, struct bfs_err *err);
/* NULL, or the sentence for a stream that ends here, inside a member. */
const char *bfs_unpacker_unfinished(const struct bfs_unpacker *unpacker);
/* Frees the last chunk. */
void bfs_unpacker_rest(struct bfs_unpacker *unpacker);
void bfs_unpacker_free(struct bfs_unpacker *unpacker);
