/* An Avro schema, checked and with its names resolved, for the container's reader and writer. */
#pragma once

#include <jansson.h>

#include "layout/base/array.h"
#include "layout/base/error.h"

#define BFS_AVRO_MAGIC "Obj\1"
#define BFS_AVRO_MAGIC_BYTES 4
#define BFS_AVRO_SYNC_BYTES 16
#define BFS_AVRO_MAX_DEPTH 32

enum bfs_avro_kind {
    BFS_AVRO_NULL,
    BFS_AVRO_BOOLEAN,
    BFS_AVRO_INT,
    BFS_AVRO_LONG,
    BFS_AVRO_FLOAT,
    BFS_AVRO_DOUBLE,
    BFS_AVRO_BYTES,
    BFS_AVRO_STRING,
    BFS_AVRO_RECORD,
    BFS_AVRO_ENUM,
    BFS_AVRO_FIXED,
    BFS_AVRO_ARRAY,
    BFS_AVRO_MAP,
    BFS_AVRO_UNION,
};

/* A record's field, a union's branch, an enum's symbol, or what an array or map holds. */
struct bfs_avro_member {
    const char *name;
    const struct bfs_avro_type *type;
};

struct bfs_avro_type {
    enum bfs_avro_kind kind;
    char *full_name;   /* or NULL */
    size_t size_bytes; /* of a fixed */
    size_t member_count;
    struct bfs_avro_member members[];
};

struct bfs_avro_schema {
    json_t *json;
    const struct bfs_avro_type *root;
    BFS_ARRAY(struct bfs_avro_type *) types;
};

/* Takes a reference to json. -EINVAL if it is no schema. Free *out whatever this returns. */
int bfs_avro_schema_compile(json_t *json, struct bfs_avro_schema *out, struct bfs_err *err);
void bfs_avro_schema_free(struct bfs_avro_schema *schema);
const char *bfs_avro_kind_name(enum bfs_avro_kind kind);
