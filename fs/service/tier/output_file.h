/* Writes the files of one bucket of one partition into a proposal. For one thread at a time. */
#pragma once

#include "fs/service/tier/proposal.h"

/* Set the first four and zero the rest. */
struct bfs_output_file {
    struct bfs_proposal *proposal;
    enum bfs_file_kind kind;
    uint64_t partition;                /* the store's id */
    const struct bfs_lake_file *place; /* has the partition's values, the bucket and its count */

    struct bfs_lake_file file;
    struct bfs_file_name name;
    struct bfs_buffer key;
    struct bfs_draft_file draft;
    bool has_draft;
    struct bfs_lake_writer *writer;
    uint64_t column_bytes;
};

/* Takes lake rows, and begins a file if none is open. It is a bfs_rows_sink, whose context is the
 * output. */
int bfs_output_file_put(void *context, struct bfs_batch *rows, struct bfs_err *err);
/* Adds the file that is open, if any, to the proposal; or if rc is a failure, discards it. Returns
 * the first failure. The output may then be given another place. */
int bfs_output_file_end(struct bfs_output_file *output, int rc, struct bfs_err *err);

/* Adds a file with the positions that are marked. */
int bfs_output_file_deletes(struct bfs_proposal *proposal, const struct bfs_open_file *target,
                            struct bfs_err *err);
