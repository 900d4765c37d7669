/* What a session has yet to be read for: results, messages and an error, in order. session.h
 * describes the text. A result is printed only as it is read. Zeroed is empty. */
#pragma once

#include "fs/sql/result.h"

struct bfs_output_style {
    bool jsonl;
    bool framed;
};

struct bfs_output {
    struct bfs_output_style style; /* for what is added from now on */
    struct bfs_output_part *first;
    struct bfs_output_part *last;
    size_t waiting_results;
    size_t waiting_bytes;      /* of messages and errors */
    struct bfs_buffer printed; /* ready to be read, from read_bytes on */
    size_t read_bytes;
};

/* Takes the result, even on failure. */
int bfs_output_add_result(struct bfs_output *output, struct bfs_result *result,
                          struct bfs_err *err);
int bfs_output_add_message(struct bfs_output *output, const char *message, struct bfs_err *err);
int bfs_output_add_error(struct bfs_output *output, const struct bfs_err *failure,
                         struct bfs_slice excerpt, struct bfs_err *err);
/* -ENOBUFS when so much is unread that no more statements should run. */
int bfs_output_check_room(const struct bfs_output *output, struct bfs_err *err);

/* Appends up to size_bytes. If a result fails part-way, returns that failure and appends nothing;
 * later reads give the text so far, then the error in place of everything after it. */
int bfs_output_read(struct bfs_output *output, size_t size_bytes, struct bfs_buffer *out,
                    struct bfs_err *err);
void bfs_output_free(struct bfs_output *output);
