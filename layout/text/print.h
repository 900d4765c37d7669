/* Values and rows as text. What is printed here parses back to the same values, and its bytes are
 * a promise: bucket files, bucket hashes and partition names are all made of them. */
#pragma once

#include "layout/row/batch.h"

enum bfs_format {
    BFS_FORMAT_JSONL,
    BFS_FORMAT_CSV,
    BFS_FORMAT_TEXT, /* one STRING column, verbatim; NULL is an empty line */
};

enum {
    BFS_SCALAR_TEXT_BYTES = 64
};

/* Prints a value that is neither NULL nor held as bytes, unquoted, and returns its size. */
size_t bfs_print_scalar(struct bfs_type type, const struct bfs_value *value,
                        char out[BFS_SCALAR_TEXT_BYTES]);
/* Appends any value but NULL, unquoted: STRING and JSON as they are, BYTES in base64. */
void bfs_print_value(struct bfs_type type, const struct bfs_value *value, struct bfs_buffer *out);
/* Appends a quoted JSON string. A byte that is not UTF-8 becomes U+FFFD. */
void bfs_print_json_string(struct bfs_slice text, struct bfs_buffer *out);

/* Appends the CSV header line. */
void bfs_print_header(const struct bfs_schema *schema, struct bfs_buffer *out);
/* Appends a line for each row. A row's text depends on nothing but that row. Any thread. */
void bfs_print_rows(const struct bfs_batch *batch, size_t first_row, size_t count,
                    enum bfs_format format, struct bfs_buffer *out);

/* The same for listed rows, a stretch of neighbours at a time. */
static inline void bfs_print_listed_rows(const struct bfs_batch *batch, const uint32_t *rows,
                                         size_t count, enum bfs_format format,
                                         struct bfs_buffer *out)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end] - rows[first] == end - first)
            end++;
        bfs_print_rows(batch, rows[first], end - first, format, out);
    }
}
