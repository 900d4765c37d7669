#include "fs/table/lake_formats.h"

#include "layout/lake/data_file_fields.h"

static const struct known_format {
    const struct bfs_lake_format *format;
    const char *reserved_names[8];
    const char *reserved_prefix; /* or NULL */
} formats[] = {
    [BFS_LAKE_PAIMON] = {
        .format = &bfs_paimon_format,
        .reserved_names = { BFS_LAKE_SEQUENCE_NAME, BFS_LAKE_KIND_NAME, "_LEVEL", "_ROW_ID",
                            "rowkind" },
        .reserved_prefix = BFS_LAKE_KEY_PREFIX,
    },
    [BFS_LAKE_ICEBERG] = {
        .format = &bfs_iceberg_format,
        .reserved_names = { "_file", "_pos", "_deleted", "_spec_id", "_partition", "_row_id",
                            "_last_updated_sequence_number" },
    },
};

const struct bfs_lake_format *bfs_config_lake_format(const struct bfs_config *config)
{
    return formats[config->lake.format].format;
}

bool bfs_config_lake_reserves(const struct bfs_config *config, const char *name)
{
    const struct known_format *known = &formats[config->lake.format];
    for (const char *const *reserved = known->reserved_names; *reserved != NULL; reserved++) {
        if (strcasecmp(name, *reserved) == 0)
            return true;
    }
    const char *prefix = known->reserved_prefix;
    return prefix != NULL && strncasecmp(name, prefix, strlen(prefix)) == 0;
}
