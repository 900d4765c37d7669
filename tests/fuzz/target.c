#include "tests/fuzz/target.h"

#include <stdio.h>
#include <xxhash.h>

#include "layout/base/array.h"
#include "layout/base/utf8.h"

enum {
    LARGEST_RANDOM_PIECE_BYTES = 97
};

void fuzz_require(bool condition, const char *promise)
{
    if (condition)
        return;
    fprintf(stderr, "broken promise: %s\n", promise);
    abort();
}

void fuzz_check_sentence(const struct bfs_err *err)
{
    fuzz_require(err->text[0] != '\0' && bfs_utf8_is_printable(bfs_slice_of(err->text)),
                 "a refusal is one printable line");
}

bool fuzz_next_piece(struct fuzz_cutter *cutter, struct bfs_slice *piece)
{
    free(cutter->copy);
    cutter->copy = NULL;
    if (cutter->rest.size == 0)
        return false;
    size_t size = cutter->most_bytes;
    if (cutter->random != 0) {
        cutter->random = XXH3_64bits(&cutter->random, sizeof(cutter->random));
        size = 1 + cutter->random % size;
    }
    size = BFS_MIN(size, cutter->rest.size);
    cutter->copy = malloc(size);
    if (cutter->copy == NULL)
        abort();
    memcpy(cutter->copy, cutter->rest.data, size);
    cutter->rest.data += size;
    cutter->rest.size -= size;
    *piece = (struct bfs_slice){ cutter->copy, size };
    return true;
}

void fuzz_compare_cuts(fuzz_reader *read, const void *context, struct bfs_slice input)
{
    struct fuzz_cutter whole = { .rest = input, .most_bytes = SIZE_MAX };
    struct fuzz_cutter others[] = {
        { .rest = input, .most_bytes = 1 },
        { .rest = input,
          .most_bytes = LARGEST_RANDOM_PIECE_BYTES,
          .random = XXH3_64bits(input.data, input.size) },
    };
    struct bfs_buffer expected = { 0 };
    read(context, &whole, &expected);
    for (size_t i = 0; i < BFS_COUNT(others); i++) {
        struct bfs_buffer found = { 0 };
        read(context, &others[i], &found);
        bool same = bfs_slice_equal(bfs_buffer_slice(&expected), bfs_buffer_slice(&found));
        if (!same)
            fprintf(stderr, "whole:\n%s\nin pieces of up to %zu bytes:\n%s\n",
                    bfs_buffer_terminate(&expected), others[i].most_bytes,
                    bfs_buffer_terminate(&found));
        fuzz_require(same, "the outcome does not depend on where the input is cut");
        bfs_buffer_free(&found);
    }
    bfs_buffer_free(&expected);
}
