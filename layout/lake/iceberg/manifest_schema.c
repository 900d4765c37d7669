#include "layout/lake/iceberg/manifest_schema.h"

#include "layout/base/array.h"
#include "layout/lake/iceberg/metadata.h"

static json_t *field(int id, const char *name, json_t *type)
{
    return json_pack("{ss so si}", "name", name, "type", type, "field-id", id);
}

json_t *bfs_iceberg_optional_field(int id, const char *name, json_t *type)
{
    return json_pack("{ss s[so] sn si}", "name", name, "type", "null", type, "default", "field-id",
                     id);
}

static json_t *required(int id, const char *name, const char *type)
{
    return field(id, name, json_string(type));
}

static json_t *optional(int id, const char *name, const char *type)
{
    return bfs_iceberg_optional_field(id, name, json_string(type));
}

static json_t *record(const char *name, json_t *const *fields, size_t count)
{
    json_t *list = json_array();
    bool is_whole = true;
    for (size_t i = 0; i < count; i++)
        is_whole &= bfs_iceberg_append(list, fields[i]);
    return json_pack("{ss ss so}", "type", "record", "name", name, "fields",
                     bfs_iceberg_whole(list, is_whole));
}

static json_t *optional_list(int id, const char *name, int element_id, json_t *element)
{
    json_t *type =
        json_pack("{ss so si}", "type", "array", "items", element, "element-id", element_id);
    return bfs_iceberg_optional_field(id, name, type);
}

/* From column ids. Avro's own maps have only strings for keys, so it is a list of pairs. */
static json_t *optional_map(int id, const char *name, int key_id, const char *value_type)
{
    json_t *pair = json_pack(
        "{ss so s[oo]}", "type", "record", "name", json_sprintf("k%d_v%d", key_id, key_id + 1),
        "fields", required(key_id, "key", "int"), required(key_id + 1, "value", value_type));
    json_t *type = json_pack("{ss so ss}", "type", "array", "items", pair, "logicalType", "map");
    return bfs_iceberg_optional_field(id, name, type);
}

json_t *bfs_iceberg_list_schema(void)
{
    json_t *summary[] = {
        required(509, "contains_null", "boolean"),
        optional(518, "contains_nan", "boolean"),
        optional(510, "lower_bound", "bytes"),
        optional(511, "upper_bound", "bytes"),
    };
    json_t *manifest[] = {
        required(500, "manifest_path", "string"),
        required(501, "manifest_length", "long"),
        required(502, "partition_spec_id", "int"),
        required(517, "content", "int"),
        required(515, "sequence_number", "long"),
        required(516, "min_sequence_number", "long"),
        required(503, "added_snapshot_id", "long"),
        required(504, "added_files_count", "int"),
        required(505, "existing_files_count", "int"),
        required(506, "deleted_files_count", "int"),
        required(512, "added_rows_count", "long"),
        required(513, "existing_rows_count", "long"),
        required(514, "deleted_rows_count", "long"),
        optional_list(507, "partitions", 508, record("r508", summary, BFS_COUNT(summary))),
        optional(519, "key_metadata", "bytes"),
    };
    return record("manifest_file", manifest, BFS_COUNT(manifest));
}

json_t *bfs_iceberg_entry_schema(json_t *partition_fields)
{
    json_t *partition =
        json_pack("{ss ss so}", "type", "record", "name", "r102", "fields", partition_fields);
    json_t *file[] = {
        required(134, "content", "int"),
        required(100, "file_path", "string"),
        required(101, "file_format", "string"),
        field(102, "partition", partition),
        required(103, "record_count", "long"),
        required(104, "file_size_in_bytes", "long"),
        optional_map(108, "column_sizes", 117, "long"),
        optional_map(109, "value_counts", 119, "long"),
        optional_map(110, "null_value_counts", 121, "long"),
        optional_map(137, "nan_value_counts", 138, "long"),
        optional_map(125, "lower_bounds", 126, "bytes"),
        optional_map(128, "upper_bounds", 129, "bytes"),
        optional(131, "key_metadata", "bytes"),
        optional_list(132, "split_offsets", 133, json_string("long")),
        optional_list(135, "equality_ids", 136, json_string("int")),
        optional(140, "sort_order_id", "int"),
        optional(143, "referenced_data_file", "string"),
    };
    json_t *entry[] = {
        required(0, "status", "int"),
        optional(1, "snapshot_id", "long"),
        optional(3, "sequence_number", "long"),
        optional(4, "file_sequence_number", "long"),
        field(2, "data_file", record("r2", file, BFS_COUNT(file))),
    };
    return record("manifest_entry", entry, BFS_COUNT(entry));
}
