#include "fs/table/write/presets.h"

int bfs_presets_init(struct bfs_presets *presets, const struct bfs_definition *definition,
                     const char *partition, struct bfs_err *err)
{
    const struct bfs_partitioning *partitioning = &definition->partitioning;
    *presets = (struct bfs_presets){ 0 };
    if (partition == NULL || partition[0] == '\0')
        return 0;
    presets->by_column = calloc(definition->schema->count, sizeof(*presets->by_column));
    presets->values = calloc(partitioning->count, sizeof(*presets->values));
    if (presets->by_column == NULL || presets->values == NULL)
        return bfs_err_memory(err);
    int rc = bfs_batch_init(&presets->keys, definition->queryable, err);
    if (rc == 0)
        rc = bfs_partition_parse(partitioning, bfs_slice_of(partition), &presets->keys, err);
    for (size_t i = 0; rc >= 0 && i < partitioning->count; i++) {
        size_t column = partitioning->keys[i].column;
        if (partitioning->keys[i].transform != BFS_TRANSFORM_NONE)
            continue;
        presets->values[i] = bfs_column_get(&presets->keys.columns[column], 0);
        presets->by_column[column] = &presets->values[i];
    }
    return rc < 0 ? rc : 0;
}

void bfs_presets_free(struct bfs_presets *presets)
{
    free(presets->by_column);
    free(presets->values);
    bfs_batch_free(&presets->keys);
}
