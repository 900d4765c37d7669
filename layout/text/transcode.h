/* Turns a stream into UTF-8, a bounded chunk at a time; UTF-8 itself passes through without a copy.
 * A byte order mark outranks input.encoding. Nothing is replaced: what is no character comes out as
 * invalid UTF-8, which spoils just the row that it is in. */
#pragma once

#include "layout/base/buffer.h"
#include "layout/text/input.h"
#include "layout/text/lookahead.h"

/* Zeroed is a new stream. The owner sets the first two members, and may until it is settled. */
struct bfs_transcoder {
    struct bfs_lookahead lookahead;
    enum bfs_encoding encoding;
    bool settled; /* the first bytes have been looked at, or must not be */

    bool has_odd_byte;
    uint8_t odd_byte;
    uint32_t high_surrogate; /* 0 unless one waits for its other half */
    struct bfs_buffer chunk;
};

/* Returns 1 with text that lasts until the next call, 0 when the input is used up, or a negative
 * errno. */
int bfs_transcoder_next(struct bfs_transcoder *transcoder, struct bfs_slice *text,
                        struct bfs_err *err);
/* Whether some bytes have gone in and not yet come out. */
bool bfs_transcoder_holds_bytes(const struct bfs_transcoder *transcoder);
/* Frees the last chunk, which is all that it owns. */
void bfs_transcoder_rest(struct bfs_transcoder *transcoder);
