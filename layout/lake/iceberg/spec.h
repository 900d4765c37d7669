/* Partition specs. Ours are the identity of each partition column, and then bucket[N] of the bucket
 * key; so a table has one spec for each bucket count that it has known. */
#pragma once

#include "layout/lake/iceberg/types.h"

/* Whether the spec is one of the shape's, and then with how many buckets: 0 for none. */
bool bfs_iceberg_spec_is_ours(const json_t *spec, const struct bfs_lake_shape *shape,
                              uint32_t *bucket_count);
/* Borrowed from the metadata, or NULL. */
json_t *bfs_iceberg_spec_find(const json_t *metadata, const struct bfs_lake_shape *shape,
                              uint32_t bucket_count);
/* The next spec of a table, whose metadata is NULL if it is new. NULL when memory ran out. */
json_t *bfs_iceberg_spec_make(const json_t *metadata, const struct bfs_lake_shape *shape,
                              uint32_t bucket_count);
/* -EINVAL if a column has the name of another's partition field, which readers refuse. */
int bfs_iceberg_spec_check_names(const json_t *metadata, const struct bfs_schema *schema,
                                 struct bfs_err *err);
/* The type of a field of anyone's spec, with the kind 0 if it is not one that we know. */
struct bfs_type bfs_iceberg_spec_field_type(const json_t *field, const struct bfs_schema *schema);

/* Appends a name as Avro allows it. */
void bfs_iceberg_put_avro_name(const char *name, struct bfs_buffer *out);
/* Appends "/NAME=VALUE" for each field. Nothing reads these back, so long ones are cut. */
void bfs_iceberg_put_partition_path(const struct bfs_lake_shape *shape,
                                    const struct bfs_lake_file *file, struct bfs_buffer *out);
