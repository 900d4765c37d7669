/* The Avro schemas of format version 2, with the field ids by which readers find everything. What
 * is returned is the caller's, and NULL when memory ran out. */
#pragma once

#include <jansson.h>

json_t *bfs_iceberg_list_schema(void);
/* These two take the reference to their JSON. */
json_t *bfs_iceberg_entry_schema(json_t *partition_fields);
json_t *bfs_iceberg_optional_field(int id, const char *name, json_t *type);
