/* Stands in for lake_formats.c, which needs the Paimon format. Remove it when that is added. */
#include "fs/table/lake_formats.h"

const struct bfs_lake_format *bfs_config_lake_format(const struct bfs_config *config)
{
    (void)config;
    return &bfs_iceberg_format;
}
