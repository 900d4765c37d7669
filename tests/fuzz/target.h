/* What a fuzz target provides, and what the targets share. A target aborts when a promise is
 * broken. It is linked with libFuzzer, or with replay.c by any compiler. */
#pragma once

#include "layout/base/buffer.h"

/* NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

void fuzz_require(bool condition, const char *promise);
/* A sentence is not empty, and is one printable line. */
void fuzz_check_sentence(const struct bfs_err *err);

/* One way to deliver an input. */
struct fuzz_cutter {
    struct bfs_slice rest;
    size_t most_bytes; /* of a piece */
    uint64_t random;   /* 0 to make every piece as large as it may be */
    char *copy;
};

/* The next piece, in an allocation of exactly its size that lives until the next call, so that a
 * sanitizer sees any other access. Call until it returns false. */
bool fuzz_next_piece(struct fuzz_cutter *cutter, struct bfs_slice *piece);

/* Appends all that came of the pieces to *log. */
typedef void fuzz_reader(const void *context, struct fuzz_cutter *cutter, struct bfs_buffer *log);
/* Requires the same log of the input whole, a byte at a time, and cut at random. */
void fuzz_compare_cuts(fuzz_reader *read, const void *context, struct bfs_slice input);
