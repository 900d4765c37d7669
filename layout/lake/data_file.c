#include "layout/lake/data_file.h"

#include "layout/lake/data_file_fields.h"

/* Each has the field id that it is stored under, so that it is read back like any other. */
static const struct bfs_field extra_fields[BFS_LAKE_EXTRA_COLUMNS] = {
    [BFS_LAKE_ROW_ID] = { .id = BFS_LAKE_ROW_ID_FIELD_ID,
                          .name = BFS_LAKE_ROW_ID_NAME,
                          .type.kind = BFS_BIGINT,
                          .not_null = true },
    [BFS_LAKE_SEQUENCE] = { .id = BFS_LAKE_SEQUENCE_FIELD_ID,
                            .name = BFS_LAKE_SEQUENCE_NAME,
                            .type.kind = BFS_BIGINT,
                            .not_null = true },
    [BFS_LAKE_IS_TOMBSTONE] = { .id = BFS_LAKE_KIND_FIELD_ID,
                                .name = BFS_LAKE_KIND_NAME,
                                .type.kind = BFS_BIGINT,
                                .not_null = true },
};

int bfs_lake_rows_schema(const struct bfs_lake_shape *shape, struct bfs_schema **out,
                         struct bfs_err *err)
{
    *out = NULL;
    struct bfs_schema *schema = bfs_schema_create();
    if (schema == NULL)
        return bfs_err_memory(err);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < shape->schema->count; i++)
        rc = bfs_schema_add(schema, &shape->schema->fields[i], err);
    for (size_t i = 0; rc == 0 && i < BFS_COUNT(extra_fields); i++)
        rc = bfs_schema_add(schema, &extra_fields[i], err);
    if (rc < 0)
        bfs_schema_release(schema);
    else
        *out = schema;
    return rc;
}
