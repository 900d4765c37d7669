/* Iceberg's types and schemas, and its values as manifests hold them. JSON that is returned is the
 * caller's, and NULL when memory ran out. */
#pragma once

#include "layout/lake/iceberg/metadata.h"
#include "layout/lake/lake.h"

struct bfs_type bfs_iceberg_type_of(struct bfs_type type);
bool bfs_iceberg_can_widen(struct bfs_type from, struct bfs_type to);

json_t *bfs_iceberg_schema_to_json(const struct bfs_lake_shape *shape, json_int_t schema_id);
/* The caller releases *out. */
int bfs_iceberg_schema_from_json(const json_t *json, struct bfs_schema **out, struct bfs_err *err);

/* field_id makes the name of a decimal's type unique. */
json_t *bfs_iceberg_type_to_avro(struct bfs_type type, json_int_t field_id);
json_t *bfs_iceberg_value_to_avro(struct bfs_type type, const struct bfs_value *value);
/* Bytes are borrowed from the JSON. False if it is no value of the type, or of a narrower one. */
bool bfs_iceberg_value_from_avro(struct bfs_type type, const json_t *json, struct bfs_value *out);
/* A lower or upper bound, in the specification's "single-value serialization". */
json_t *bfs_iceberg_bound(struct bfs_type type, const struct bfs_value *value, bool is_lower);
/* A bound that may have been written when its column had a narrower type, as one of this type. */
json_t *bfs_iceberg_bound_widen(struct bfs_type type, json_t *bound);
