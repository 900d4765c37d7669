#include "layout/lake/iceberg/define.h"

#include "layout/lake/iceberg/spec.h"
#include "layout/lake/iceberg/table.h"

/* The properties ask a catalog, and other writers, to keep as few old versions as we do. */
static int create(struct bfs_iceberg_table *table, const struct bfs_lake_shape *shape,
                  struct bfs_lake_note note, struct bfs_err *err)
{
    /* clang-format off */
    json_t *properties = json_pack("{ss ss ss ss}",
                                   "format-version", "2",
                                   "write.parquet.compression-codec", "zstd",
                                   "write.metadata.delete-after-commit.enabled", "true",
                                   "write.metadata.previous-versions-max", "99");
    bool is_whole =
        note.name == NULL || bfs_iceberg_set(properties, note.name, json_string(note.value));
    json_t *request = json_pack("{ss so so so so}",
                                "name", table->name,
                                "location", bfs_iceberg_table_locate(table, table->folder),
                                "schema", bfs_iceberg_schema_to_json(shape, 0),
                                "partition-spec",
                                    bfs_iceberg_spec_make(NULL, shape, shape->bucket_count),
                                "properties", bfs_iceberg_whole(properties, is_whole));
    /* clang-format on */
    return bfs_iceberg_table_create(table, request, err);
}

static bool have_same_members(const json_t *left, const json_t *right)
{
    size_t shared = 0;
    for (size_t i = 0; i < json_array_size(left); i++) {
        for (size_t j = 0; j < json_array_size(right); j++)
            shared += json_equal(json_array_get(left, i), json_array_get(right, j)) != 0;
    }
    return shared == json_array_size(left) && shared == json_array_size(right);
}

static int check_keys(const json_t *metadata, const struct bfs_lake_shape *shape,
                      const json_t *schema, struct bfs_err *err)
{
    const json_t *spec =
        bfs_iceberg_spec(metadata, bfs_iceberg_number(metadata, "default-spec-id"));
    uint32_t bucket_count;
    if (!bfs_iceberg_spec_is_ours(spec, shape, &bucket_count) ||
        (bucket_count > 0) != (shape->bucket_count > 0))
        return bfs_err_set(err, -EINVAL,
                           "the Iceberg table has another partition key or bucket key than this "
                           "table; give it back its partition spec, or move it away");
    const json_t *current = bfs_iceberg_current_schema(metadata);
    if (!have_same_members(json_object_get(current, "identifier-field-ids"),
                           json_object_get(schema, "identifier-field-ids")))
        return bfs_err_set(err, -EINVAL,
                           "the Iceberg table has another primary key than this table; give it "
                           "back its identifier fields, or move it away");
    return bfs_iceberg_spec_check_names(metadata, shape->schema, err);
}

static bool evolve_schema(const struct bfs_iceberg_table *table, const struct bfs_lake_shape *shape,
                          json_t *schema, json_t *updates)
{
    if (bfs_schema_equal(table->lake.schema, shape->schema))
        return true;
    json_int_t last_id = bfs_iceberg_next_id(json_object_get(schema, "fields"), "id") - 1;
    last_id = BFS_MAX(last_id, table->lake.last_field_id);
    return bfs_iceberg_append(updates, json_pack("{ss sO sI}", "action", "add-schema", "schema",
                                                 schema, "last-column-id", last_id)) &&
           bfs_iceberg_append(updates, json_pack("{ss si}", "action", "set-current-schema",
                                                 "schema-id", BFS_ICEBERG_LAST_ADDED));
}

static bool evolve_spec(const json_t *metadata, const struct bfs_lake_shape *shape, json_t *updates)
{
    const json_t *known = bfs_iceberg_spec_find(metadata, shape, shape->bucket_count);
    json_int_t id = known == NULL ? BFS_ICEBERG_LAST_ADDED : bfs_iceberg_number(known, "spec-id");
    if (id == bfs_iceberg_number(metadata, "default-spec-id"))
        return true;
    if (known == NULL) {
        json_t *spec = bfs_iceberg_spec_make(metadata, shape, shape->bucket_count);
        if (!bfs_iceberg_append(updates, json_pack("{ss so}", "action", "add-spec", "spec", spec)))
            return false;
    }
    return bfs_iceberg_append(updates,
                              json_pack("{ss sI}", "action", "set-default-spec", "spec-id", id));
}

static int evolve(struct bfs_iceberg_table *table, const struct bfs_lake_shape *shape,
                  json_t *schema, struct bfs_lake_note note, struct bfs_err *err)
{
    int rc = check_keys(table->metadata, shape, schema, err);
    if (rc < 0)
        return rc;
    json_t *updates = json_array();
    bool is_whole = evolve_schema(table, shape, schema, updates) &&
                    evolve_spec(table->metadata, shape, updates) &&
                    bfs_iceberg_table_add_note(table, note, updates);
    if (is_whole && json_array_size(updates) == 0) {
        json_decref(updates);
        return 0;
    }
    return bfs_iceberg_table_update(table, bfs_iceberg_whole(updates, is_whole), err);
}

int bfs_iceberg_define(struct bfs_lake_table *lake, const struct bfs_lake_shape *shape,
                       struct bfs_lake_note note, struct bfs_err *err)
{
    struct bfs_iceberg_table *table = bfs_iceberg_table_of(lake);
    if (shape->bucket_key.count > 1)
        return bfs_err_set(err, -EINVAL, "Iceberg buckets by one column; choose such a bucket key");
    if (!lake->exists)
        return create(table, shape, note, err);
    json_int_t id = bfs_iceberg_next_id(json_object_get(table->metadata, "schemas"), "schema-id");
    json_t *schema = bfs_iceberg_schema_to_json(shape, id);
    int rc = schema == NULL ? bfs_err_memory(err) : evolve(table, shape, schema, note, err);
    json_decref(schema);
    return rc;
}
