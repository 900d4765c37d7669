#include "layout/lake/iceberg/spec.h"

#include <stdio.h>

#include "layout/route/percent.h"
#include "layout/text/print.h"

#define BUCKET_PREFIX "bucket["

/* With these a key stays below the 1024 bytes that object stores allow. */
enum {
    LONGEST_PATH_WORD_BYTES = 48,
    MOST_PATH_COLUMNS = 4,
};

static const struct bfs_field *key_field(const struct bfs_lake_shape *shape,
                                         const struct bfs_order *key, size_t index)
{
    return &shape->schema->fields[key->columns[index]];
}

/* 0 for another transform. */
static uint32_t bucket_count_of(const json_t *field)
{
    const char *transform = bfs_iceberg_text(field, "transform");
    if (strncmp(transform, BUCKET_PREFIX, strlen(BUCKET_PREFIX)) != 0)
        return 0;
    long count = strtol(transform + strlen(BUCKET_PREFIX), NULL, 10);
    return count > 0 && count <= INT32_MAX ? (uint32_t)count : 0;
}

bool bfs_iceberg_spec_is_ours(const json_t *spec, const struct bfs_lake_shape *shape,
                              uint32_t *bucket_count)
{
    const json_t *fields = json_object_get(spec, "fields");
    size_t identities = shape->partition_key.count;
    *bucket_count = 0;
    for (size_t i = 0; i < identities; i++) {
        const json_t *field = json_array_get(fields, i);
        if (!bfs_iceberg_text_is(field, "transform", "identity") ||
            bfs_iceberg_number(field, "source-id") !=
                key_field(shape, &shape->partition_key, i)->id)
            return false;
    }
    if (json_array_size(fields) != identities + 1 || shape->bucket_key.count != 1)
        return json_array_size(fields) == identities;
    const json_t *field = json_array_get(fields, identities);
    if (bfs_iceberg_number(field, "source-id") == key_field(shape, &shape->bucket_key, 0)->id)
        *bucket_count = bucket_count_of(field);
    return *bucket_count > 0;
}

json_t *bfs_iceberg_spec_find(const json_t *metadata, const struct bfs_lake_shape *shape,
                              uint32_t bucket_count)
{
    const json_t *specs = json_object_get(metadata, "partition-specs");
    for (size_t i = 0; i < json_array_size(specs); i++) {
        uint32_t count;
        if (bfs_iceberg_spec_is_ours(json_array_get(specs, i), shape, &count) &&
            count == bucket_count)
            return json_array_get(specs, i);
    }
    return NULL;
}

static bool is_letter(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

void bfs_iceberg_put_avro_name(const char *name, struct bfs_buffer *out)
{
    if (is_digit(name[0]) || name[0] == '\0')
        bfs_buffer_put_u8(out, '_');
    for (; *name != '\0'; name++) {
        if (is_letter(*name) || is_digit(*name))
            bfs_buffer_put_u8(out, (uint8_t)*name);
        else
            bfs_buffer_printf(out, "_x%02X", (uint8_t)*name);
    }
}

/* A spec that is being made. */
struct draft {
    const struct bfs_schema *schema;
    json_t *known; /* the fields of every spec, this one too */
    json_int_t last_field_id;
};

static json_t *all_fields(const json_t *metadata)
{
    const json_t *specs = json_object_get(metadata, "partition-specs");
    json_t *all = json_array();
    bool is_whole = true;
    for (size_t i = 0; i < json_array_size(specs); i++) {
        json_t *fields = json_object_get(json_array_get(specs, i), "fields");
        is_whole &= !json_is_array(fields) || json_array_extend(all, fields) == 0;
    }
    return bfs_iceberg_whole(all, is_whole);
}

static bool is_taken(const struct draft *draft, const char *name, const struct bfs_field *source)
{
    for (size_t i = 0; i < json_array_size(draft->known); i++) {
        if (strcasecmp(bfs_iceberg_text(json_array_get(draft->known, i), "name"), name) == 0)
            return true;
    }
    int column = bfs_schema_find(draft->schema, bfs_slice_of(name));
    return column >= 0 && &draft->schema->fields[column] != source;
}

static json_t *name_field(const struct draft *draft, const struct bfs_field *source,
                          uint32_t bucket_count)
{
    struct bfs_buffer name = { 0 };
    bfs_iceberg_put_avro_name(source->name, &name);
    if (bucket_count > 0)
        bfs_buffer_printf(&name, "_bucket_%u", bucket_count);
    while (bfs_buffer_terminate(&name) != NULL && is_taken(draft, name.data, source))
        bfs_buffer_put_u8(&name, '_');
    json_t *json = name.failed ? NULL : json_string(name.data);
    bfs_buffer_free(&name);
    return json;
}

/* A field that any spec has keeps its id and its name. */
static json_t *make_field(struct draft *draft, const struct bfs_field *source,
                          uint32_t bucket_count)
{
    char transform[32] = "identity";
    if (bucket_count > 0)
        (void)snprintf(transform, sizeof(transform), BUCKET_PREFIX "%u]", bucket_count);
    for (size_t i = 0; i < json_array_size(draft->known); i++) {
        json_t *field = json_array_get(draft->known, i);
        if (bfs_iceberg_number(field, "source-id") == source->id &&
            bfs_iceberg_text_is(field, "transform", transform))
            return json_incref(field);
    }
    json_t *field =
        json_pack("{so ss si sI}", "name", name_field(draft, source, bucket_count), "transform",
                  transform, "source-id", source->id, "field-id", ++draft->last_field_id);
    return bfs_iceberg_whole(field, json_array_append(draft->known, field) == 0);
}

json_t *bfs_iceberg_spec_make(const json_t *metadata, const struct bfs_lake_shape *shape,
                              uint32_t bucket_count)
{
    struct draft draft = {
        .schema = shape->schema,
        .known = all_fields(metadata),
        .last_field_id = BFS_MAX(bfs_iceberg_number(metadata, "last-partition-id"),
                                 BFS_ICEBERG_FIRST_PARTITION_FIELD_ID - 1),
    };
    json_t *fields = json_array();
    bool is_whole = true;
    for (size_t i = 0; i < shape->partition_key.count; i++)
        is_whole &= bfs_iceberg_append(
            fields, make_field(&draft, key_field(shape, &shape->partition_key, i), 0));
    if (bucket_count > 0)
        is_whole &= bfs_iceberg_append(
            fields, make_field(&draft, key_field(shape, &shape->bucket_key, 0), bucket_count));
    json_decref(draft.known);
    json_int_t id = bfs_iceberg_next_id(json_object_get(metadata, "partition-specs"), "spec-id");
    return json_pack("{sI so}", "spec-id", id, "fields", bfs_iceberg_whole(fields, is_whole));
}

int bfs_iceberg_spec_check_names(const json_t *metadata, const struct bfs_schema *schema,
                                 struct bfs_err *err)
{
    json_t *fields = all_fields(metadata);
    int rc = fields == NULL ? bfs_err_memory(err) : 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        struct bfs_slice name = bfs_slice_of(bfs_iceberg_text(field, "name"));
        int column = bfs_schema_find(schema, name);
        if (column >= 0 && schema->fields[column].id != bfs_iceberg_number(field, "source-id"))
            rc = bfs_err_set(err, -EINVAL,
                             "the Iceberg table has a partition field named '%s', so no other "
                             "column can be; rename the column",
                             bfs_show(name).text);
    }
    json_decref(fields);
    return rc;
}

struct bfs_type bfs_iceberg_spec_field_type(const json_t *field, const struct bfs_schema *schema)
{
    const char *transform = bfs_iceberg_text(field, "transform");
    if (bucket_count_of(field) > 0 || strcmp(transform, "year") == 0 ||
        strcmp(transform, "month") == 0 || strcmp(transform, "hour") == 0)
        return (struct bfs_type){ .kind = BFS_INT };
    if (strcmp(transform, "day") == 0)
        return (struct bfs_type){ .kind = BFS_DATE };
    int column = bfs_schema_find_id(schema, (int32_t)bfs_iceberg_number(field, "source-id"));
    bool keeps_type = strcmp(transform, "identity") == 0 || strcmp(transform, "void") == 0 ||
                      strncmp(transform, "truncate[", strlen("truncate[")) == 0;
    return column >= 0 && keeps_type ? schema->fields[column].type : (struct bfs_type){ 0 };
}

static void put_path_word(struct bfs_slice word, struct bfs_buffer *out)
{
    size_t start = out->size;
    for (size_t i = 0; i < word.size && out->size - start < LONGEST_PATH_WORD_BYTES; i++) {
        char byte = word.data[i];
        if (is_letter(byte) || is_digit(byte) || byte == '-' || byte == '.')
            bfs_buffer_put_u8(out, (uint8_t)byte);
        else
            bfs_percent_put(byte, out);
    }
}

/* SeaweedFS's table buckets refuse a folder unless its name is a plain word and it has a value. */
static void put_path_name(const struct bfs_field *field, struct bfs_buffer *out)
{
    bfs_buffer_put_u8(out, '/');
    size_t limit = out->size + LONGEST_PATH_WORD_BYTES;
    bfs_iceberg_put_avro_name(field->name, out);
    if (out->size > limit)
        out->size = limit;
}

static void put_path_value(struct bfs_type type, const struct bfs_value *value,
                           struct bfs_buffer *out)
{
    if (value->null) {
        bfs_buffer_put_text(out, "null");
        return;
    }
    struct bfs_buffer text = { 0 };
    bfs_print_value(type, value, &text);
    put_path_word(text.size == 0 ? bfs_slice_of("empty") : bfs_buffer_slice(&text), out);
    out->failed |= text.failed;
    bfs_buffer_free(&text);
}

void bfs_iceberg_put_partition_path(const struct bfs_lake_shape *shape,
                                    const struct bfs_lake_file *file, struct bfs_buffer *out)
{
    for (size_t i = 0; i < shape->partition_key.count && i < MOST_PATH_COLUMNS; i++) {
        const struct bfs_field *field = key_field(shape, &shape->partition_key, i);
        put_path_name(field, out);
        bfs_buffer_put_u8(out, '=');
        put_path_value(field->type, &file->partition[i], out);
    }
    if (file->bucket_count == 0)
        return;
    put_path_name(key_field(shape, &shape->bucket_key, 0), out);
    if (file->bucket == BFS_LAKE_NULL_BUCKET)
        bfs_buffer_printf(out, "_bucket_%u=null", file->bucket_count);
    else
        bfs_buffer_printf(out, "_bucket_%u=%u", file->bucket_count, file->bucket);
}
