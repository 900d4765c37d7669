#include "layout/lake/avro_schema.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_TYPES 65536

static const char *const kind_names[] = {
    "null",   "boolean", "int",  "long",  "float", "double", "bytes",
    "string", "record",  "enum", "fixed", "array", "map",    "union",
};

/* Where in the schema a type is written. */
struct scope {
    struct bfs_avro_schema *schema;
    struct bfs_slice namespace;
    int depth;
};

static int compile(struct scope scope, const json_t *json, const struct bfs_avro_type **out,
                   struct bfs_err *err);

const char *bfs_avro_kind_name(enum bfs_avro_kind kind)
{
    return kind_names[kind];
}

static int refuse(const char *fault, struct bfs_err *err)
{
    return bfs_err_set(err, -EINVAL, "the Avro schema has %s", fault);
}

static bool find_kind(const char *name, enum bfs_avro_kind last, enum bfs_avro_kind *out)
{
    for (*out = 0; *out <= last; (*out)++)
        if (strcmp(name, kind_names[*out]) == 0)
            return true;
    return false;
}

static struct bfs_avro_type *add_type(struct scope scope, enum bfs_avro_kind kind, size_t count)
{
    struct bfs_avro_type *type = calloc(1, sizeof(*type) + count * sizeof(type->members[0]));
    if (type == NULL || !BFS_PUSH(&scope.schema->types, type)) {
        free(type);
        return NULL;
    }
    type->kind = kind;
    type->member_count = count;
    return type;
}

static char *qualify(struct bfs_slice namespace, const char *name)
{
    char *full_name;
    if (namespace.size == 0 || strchr(name, '.') != NULL)
        return strdup(name);
    if (asprintf(&full_name, "%.*s.%s", (int)namespace.size, namespace.data, name) < 0)
        return NULL;
    return full_name;
}

static const struct bfs_avro_type *find_named(const struct bfs_avro_schema *schema,
                                              const char *full_name)
{
    for (size_t i = 0; i < schema->types.count; i++) {
        const struct bfs_avro_type *type = schema->types.items[i];
        if (type->full_name != NULL && strcmp(type->full_name, full_name) == 0)
            return type;
    }
    return NULL;
}

static int compile_name(struct scope scope, const char *name, const struct bfs_avro_type **out,
                        struct bfs_err *err)
{
    enum bfs_avro_kind kind;
    if (find_kind(name, BFS_AVRO_STRING, &kind)) {
        *out = add_type(scope, kind, 0);
        return *out == NULL ? bfs_err_memory(err) : 0;
    }
    char *full_name = qualify(scope.namespace, name);
    if (full_name == NULL)
        return bfs_err_memory(err);
    *out = find_named(scope.schema, full_name);
    free(full_name);
    if (*out == NULL)
        *out = find_named(scope.schema, name);
    if (*out == NULL)
        return bfs_err_set(err, -EINVAL, "the Avro schema has the unknown type '%s'",
                           bfs_show(bfs_slice_of(name)).text);
    return 0;
}

/* Also moves the scope into the type's namespace. */
static int give_name(struct scope *scope, const json_t *json, struct bfs_avro_type *type,
                     struct bfs_err *err)
{
    const char *name = json_string_value(json_object_get(json, "name"));
    const char *namespace = json_string_value(json_object_get(json, "namespace"));
    if (name == NULL)
        return refuse("a record, enum or fixed with no name", err);
    type->full_name = qualify(namespace == NULL ? scope->namespace : bfs_slice_of(namespace), name);
    if (type->full_name == NULL)
        return bfs_err_memory(err);
    const char *dot = strrchr(type->full_name, '.');
    scope->namespace.data = type->full_name;
    scope->namespace.size = dot == NULL ? 0 : (size_t)(dot - type->full_name);
    return 0;
}

static int compile_members(struct scope scope, const json_t *list, struct bfs_avro_type *type,
                           struct bfs_err *err)
{
    if (!json_is_array(list))
        return refuse("a record with no fields, or an enum with no symbols", err);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < type->member_count; i++) {
        struct bfs_avro_member *member = &type->members[i];
        const json_t *json = json_array_get(list, i);
        if (type->kind == BFS_AVRO_UNION) {
            rc = compile(scope, json, &member->type, err);
            continue;
        }
        bool is_field = type->kind == BFS_AVRO_RECORD;
        member->name = json_string_value(is_field ? json_object_get(json, "name") : json);
        if (member->name == NULL)
            rc = refuse("a field or symbol with no name", err);
        else if (is_field)
            rc = compile(scope, json_object_get(json, "type"), &member->type, err);
    }
    return rc;
}

static int compile_complex(struct scope scope, const json_t *json, enum bfs_avro_kind kind,
                           const struct bfs_avro_type **out, struct bfs_err *err)
{
    const json_t *list = json;
    if (kind != BFS_AVRO_UNION)
        list = json_object_get(json, kind == BFS_AVRO_ENUM ? "symbols" : "fields");
    bool is_collection = kind == BFS_AVRO_ARRAY || kind == BFS_AVRO_MAP;
    struct bfs_avro_type *type = add_type(scope, kind, is_collection ? 1 : json_array_size(list));
    if (type == NULL)
        return bfs_err_memory(err);
    *out = type;
    if (is_collection)
        return compile(scope, json_object_get(json, kind == BFS_AVRO_MAP ? "values" : "items"),
                       &type->members[0].type, err);

    int rc = kind == BFS_AVRO_UNION ? 0 : give_name(&scope, json, type, err);
    if (rc < 0)
        return rc;
    if (kind != BFS_AVRO_FIXED)
        return compile_members(scope, list, type, err);
    const json_t *size = json_object_get(json, "size");
    if (!json_is_integer(size) || json_integer_value(size) < 0)
        return refuse("a fixed with no size", err);
    type->size_bytes = (size_t)json_integer_value(size);
    return 0;
}

static int compile(struct scope scope, const json_t *json, const struct bfs_avro_type **out,
                   struct bfs_err *err)
{
    if (++scope.depth > BFS_AVRO_MAX_DEPTH || scope.schema->types.count >= MAX_TYPES)
        return refuse("too many types, or nests them too deep", err);
    if (json_is_array(json))
        return compile_complex(scope, json, BFS_AVRO_UNION, out, err);
    const char *name =
        json_string_value(json_is_object(json) ? json_object_get(json, "type") : json);
    if (name == NULL)
        return refuse("a type with no name", err);
    enum bfs_avro_kind kind;
    if (json_is_object(json) && find_kind(name, BFS_AVRO_MAP, &kind) && kind > BFS_AVRO_STRING)
        return compile_complex(scope, json, kind, out, err);
    return compile_name(scope, name, out, err);
}

int bfs_avro_schema_compile(json_t *json, struct bfs_avro_schema *out, struct bfs_err *err)
{
    *out = (struct bfs_avro_schema){ .json = json_incref(json) };
    return compile((struct scope){ .schema = out }, json, &out->root, err);
}

void bfs_avro_schema_free(struct bfs_avro_schema *schema)
{
    for (size_t i = 0; i < schema->types.count; i++) {
        free(schema->types.items[i]->full_name);
        free(schema->types.items[i]);
    }
    free(schema->types.items);
    json_decref(schema->json);
    *schema = (struct bfs_avro_schema){ 0 };
}
