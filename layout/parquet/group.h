/* Where one row group is, so that it can be read without the file's footer.
 *
 * Thousands of small buckets may share a file, which makes its footer large. So each row group is
 * followed by a short, checksummed directory of its own columns. Other readers never see it: they
 * go by the footer's offsets. */
#pragma once

#include <stdint.h>

enum {
    BFS_PARQUET_MAX_GROUP_ROWS = 1 << 22
};

struct bfs_parquet_extent {
    uint64_t offset;          /* of the group's first byte */
    uint64_t size_bytes;      /* of the whole group, ending with its directory */
    uint32_t directory_bytes; /* of the directory alone */
};
