#include "fs/table/write/presets.h"

#include "layout/route/hive_path.h"
#include "layout/text/target.h"

static int allocate(struct bfs_presets *presets, const struct bfs_definition *definition,
                    struct bfs_err *err)
{
    presets->by_column = calloc(definition->schema->count, sizeof(*presets->by_column));
    presets->values = calloc(definition->schema->count, sizeof(*presets->values));
    if (presets->by_column == NULL || presets->values == NULL)
        return bfs_err_memory(err);
    return bfs_batch_init(&presets->keys, definition->queryable, err);
}

/* The column's value is in row 0 of the keys. */
static void preset(struct bfs_presets *presets, size_t column)
{
    presets->values[column] = bfs_column_get(&presets->keys.columns[column], 0);
    presets->by_column[column] = &presets->values[column];
}

int bfs_presets_init(struct bfs_presets *presets, const struct bfs_definition *definition,
                     const char *partition, struct bfs_err *err)
{
    const struct bfs_partitioning *partitioning = &definition->partitioning;
    *presets = (struct bfs_presets){ 0 };
    if (partition == NULL || partition[0] == '\0')
        return 0;
    int rc = allocate(presets, definition, err);
    if (rc == 0)
        rc = bfs_partition_parse(partitioning, bfs_slice_of(partition), &presets->keys, err);
    for (size_t i = 0; rc >= 0 && i < partitioning->count; i++) {
        if (partitioning->keys[i].transform == BFS_TRANSFORM_NONE)
            preset(presets, partitioning->keys[i].column);
    }
    return rc < 0 ? rc : 0;
}

static int add_path_value(struct bfs_presets *presets, const struct bfs_definition *definition,
                          const struct bfs_hive_value *value, struct bfs_err *err)
{
    int column = bfs_schema_find(definition->schema, bfs_buffer_slice(&value->key));
    if (column < 0)
        return 0;
    int rc = presets->by_column != NULL ? 0 : allocate(presets, definition, err);
    if (rc == 0)
        rc = bfs_batch_reserve(&presets->keys, 1, err);
    if (rc < 0)
        return rc;
    struct bfs_target target = { .options = definition->config.input, .delimiter = ',' };
    struct bfs_slice text = bfs_buffer_slice(&value->text);
    struct bfs_type type = definition->schema->fields[column].type;
    if (value->is_null)
        rc = bfs_target_set_null(&presets->keys, (size_t)column, err);
    else if (type.kind == BFS_STRING)
        rc = bfs_cell_parse(type, text, &presets->keys.columns[column], 0, err);
    else
        rc = bfs_target_read_parsed(&target, &presets->keys, (size_t)column, text, true, err);
    if (rc < 0)
        bfs_err_wrap(err, "the file's path");
    else
        preset(presets, (size_t)column);
    return rc;
}

int bfs_presets_init_from_path(struct bfs_presets *presets, const struct bfs_definition *definition,
                               const char *name, struct bfs_err *err)
{
    *presets = (struct bfs_presets){ 0 };
    struct bfs_slice rest = bfs_slice_of(name);
    struct bfs_hive_value value = { 0 };
    int rc = 0;
    while (rc == 0 && (rc = bfs_hive_path_take(&rest, &value, err)) > 0)
        rc = add_path_value(presets, definition, &value, err);
    bfs_hive_value_free(&value);
    return rc;
}

void bfs_presets_free(struct bfs_presets *presets)
{
    free(presets->by_column);
    free(presets->values);
    bfs_batch_free(&presets->keys);
}
