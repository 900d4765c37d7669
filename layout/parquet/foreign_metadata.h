/* The footer and page headers of a Parquet file that another program wrote. For layout/parquet
 * only. The numbers are those of parquet.thrift. */
#pragma once

#include "layout/base/array.h"
#include "layout/base/cursor.h"
#include "layout/parquet/format.h"

/* A column of the schema, which has no nested ones. */
struct bfs_foreign_field {
    struct bfs_slice name;
    bool has_id;
    int32_t id;
    int physical;
    int64_t width_bytes; /* of FIXED_LEN_BYTE_ARRAY */
    bool is_optional;
    int64_t scale;
    int64_t ticks_a_second; /* of a time or timestamp, or else 0 */
};

struct bfs_foreign_chunk {
    int64_t codec;
    uint64_t offset; /* of its first page */
    uint64_t size_bytes;
};

struct bfs_foreign_footer {
    struct bfs_buffer bytes; /* that the names point into */
    BFS_ARRAY(struct bfs_foreign_field) fields;
    BFS_ARRAY(uint64_t) group_rows;
    BFS_ARRAY(struct bfs_foreign_chunk) chunks; /* for each row group, one for each field */
};

struct bfs_foreign_page {
    int64_t type;
    uint64_t encoded_bytes;
    uint64_t stored_bytes;
    bool has_crc;
    uint32_t crc;
    uint64_t values; /* NULLs too */
    int64_t encoding;
    int64_t level_encoding;
    uint64_t level_bytes; /* in version 2, where levels come first and are not compressed */
    bool is_uncompressed;
};

enum {
    BFS_FOREIGN_DATA_PAGE_V2 = 3
};

/* Fills a zeroed footer. Free it whatever the outcome. */
int bfs_foreign_footer_read(int fd, struct bfs_foreign_footer *out, struct bfs_err *err);
void bfs_foreign_footer_free(struct bfs_foreign_footer *footer);
/* Fails the cursor if it does not hold a whole header. */
struct bfs_foreign_page bfs_foreign_page_take(struct bfs_cursor *cursor);

static inline int bfs_foreign_malformed(const char *part, struct bfs_err *err)
{
    return bfs_err_set(err, -EIO, "its %s is malformed; restore the file from a backup", part);
}
