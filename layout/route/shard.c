#include "layout/route/shard.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

enum {
    PERFORMANCE_SHARDS = 7
};

static uint64_t make_shard(enum bfs_shard_algorithm algorithm, uint32_t number)
{
    return algorithm == BFS_SHARD_NONE ? 0 : (uint64_t)algorithm << 32 | number;
}

static enum bfs_shard_algorithm algorithm_of(uint64_t shard)
{
    return (enum bfs_shard_algorithm)(shard >> 32);
}

uint64_t bfs_shard_of(enum bfs_shard_algorithm algorithm, struct bfs_slice value)
{
    uint32_t crc = (uint32_t)crc32_z(0, (const Bytef *)value.data, value.size);
    return make_shard(algorithm,
                      algorithm == BFS_SHARD_PERFORMANCE ? crc % PERFORMANCE_SHARDS : crc);
}

bool bfs_shard_may_hold(uint64_t shard, struct bfs_slice value)
{
    return shard == bfs_shard_of(algorithm_of(shard), value);
}

struct bfs_bucket_file_name bfs_shard_file_name(uint32_t bucket, uint64_t shard)
{
    struct bfs_bucket_file_name name;
    int digits = algorithm_of(shard) == BFS_SHARD_STRICT ? 8 : 1;
    if (shard == 0)
        snprintf(name.text, sizeof(name.text), "bucket-%" PRIu32, bucket);
    else
        snprintf(name.text, sizeof(name.text), "bucket-%" PRIu32 ".shard-%0*" PRIx32, bucket,
                 digits, (uint32_t)shard);
    return name;
}

bool bfs_shard_parse_file_name(const char *name, uint32_t *bucket, uint64_t *shard)
{
    const char *first_dash = strchr(name, '-');
    if (first_dash == NULL)
        return false;
    const char *number = strrchr(name, '-') + 1;
    enum bfs_shard_algorithm algorithm = number == first_dash + 1 ? BFS_SHARD_NONE
                                         : strlen(number) == 1    ? BFS_SHARD_PERFORMANCE
                                                                  : BFS_SHARD_STRICT;
    *bucket = (uint32_t)strtoul(first_dash + 1, NULL, 10);
    *shard = make_shard(algorithm, (uint32_t)strtoul(number, NULL, 16));
    return strcmp(name, bfs_shard_file_name(*bucket, *shard).text) == 0;
}
