/* A small store for targets to spoil, in a folder of TMPDIR: a keyed table and a plain one, each
 * with rows in a file, rows in the log, deletes, a tag and a consumer. */
#pragma once

#include "tests/fuzz/edits.h"

struct fuzz_store {
    char path[256];
    char manifest_path[272];
    int folder;
    int log_folder;
    uint64_t log_start; /* of its one segment */
};

/* Gives it as it was first made. */
const struct fuzz_store *fuzz_store_reset(void);
/* Requires that checking and reading it end in rows or a sentence, and in rows if it is clean.
 * Returns whether it is. */
bool fuzz_store_judge(void);

void fuzz_read_file(int folder, const char *name, struct bfs_buffer *out);
void fuzz_write_file(int folder, const char *name, struct bfs_slice bytes);
