/* Which of a bucket's files a row goes to, by the CRC32 of its shard key. NULL counts as "".
 *
 * A shard is 0 for the file without one, else its algorithm in the high half and its number in the
 * low. So it says by itself which values it can hold, whatever the table's options are by now. */
#pragma once

#include <stdint.h>

#include "layout/base/slice.h"

/* These numbers are stored. */
enum bfs_shard_algorithm {
    BFS_SHARD_NONE = 0,
    BFS_SHARD_STRICT = 1,      /* the whole CRC32 */
    BFS_SHARD_PERFORMANCE = 2, /* CRC32 modulo 7 */
};

uint64_t bfs_shard_of(enum bfs_shard_algorithm algorithm, struct bfs_slice value);
bool bfs_shard_may_hold(uint64_t shard, struct bfs_slice value);

static inline bool bfs_shard_is_strict(uint64_t shard)
{
    return shard >> 32 == BFS_SHARD_STRICT;
}

/* "bucket-0", "bucket-0.shard-3" or "bucket-0.shard-9a3f01bc". */
struct bfs_bucket_file_name {
    char text[48];
};
struct bfs_bucket_file_name bfs_shard_file_name(uint32_t bucket, uint64_t shard);
/* False unless name is exactly such a name. */
bool bfs_shard_parse_file_name(const char *name, uint32_t *bucket, uint64_t *shard);
