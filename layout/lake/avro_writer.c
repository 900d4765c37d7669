/* A file is the magic, a map of metadata and a sync marker, then blocks. A block is its count of
 * records, its size, the records as raw deflate, and the marker again. */
#include <math.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "layout/base/random.h"
#include "layout/lake/avro.h"
#include "layout/lake/avro_schema.h"
#include "layout/lake/json_text.h"

#define BLOCK_BYTES ((size_t)64 * 1024)

struct bfs_avro_writer {
    struct bfs_avro_schema schema;
    struct bfs_buffer *out;
    uint64_t sync[BFS_AVRO_SYNC_BYTES / sizeof(uint64_t)];
    struct bfs_buffer block;
    int64_t block_records;
    struct bfs_buffer packed;
};

static int put_value(struct bfs_buffer *out, const struct bfs_avro_type *type, const json_t *value,
                     struct bfs_err *err);

static void put_long(struct bfs_buffer *out, int64_t number)
{
    bfs_buffer_put_varint(out, ((uint64_t)number << 1) ^ (number < 0 ? UINT64_MAX : 0));
}

static void put_bytes(struct bfs_buffer *out, struct bfs_slice bytes)
{
    put_long(out, (int64_t)bytes.size);
    bfs_buffer_put(out, bytes.data, bytes.size);
}

static struct bfs_slice bytes_of(const json_t *string)
{
    return (struct bfs_slice){ json_string_value(string), json_string_length(string) };
}

static bool read_real(const json_t *value, double *out)
{
    *out = json_number_value(value);
    if (!json_is_string(value))
        return json_is_number(value);
    if (strcmp(json_string_value(value), "NaN") == 0)
        *out = NAN;
    else if (strcmp(json_string_value(value), "Infinity") == 0)
        *out = INFINITY;
    else if (strcmp(json_string_value(value), "-Infinity") == 0)
        *out = -INFINITY;
    return !isfinite(*out);
}

static int64_t find_symbol(const struct bfs_avro_type *type, const json_t *value)
{
    for (size_t i = 0; json_is_string(value) && i < type->member_count; i++)
        if (strcmp(type->members[i].name, json_string_value(value)) == 0)
            return (int64_t)i;
    return -1;
}

/* Looks no deeper than the value itself. */
static bool fits(const struct bfs_avro_type *type, const json_t *value)
{
    double real;
    switch (type->kind) {
    case BFS_AVRO_NULL:
        return value == NULL || json_is_null(value);
    case BFS_AVRO_BOOLEAN:
        return json_is_boolean(value);
    case BFS_AVRO_INT:
        return json_is_integer(value) && json_integer_value(value) >= INT32_MIN &&
               json_integer_value(value) <= INT32_MAX;
    case BFS_AVRO_LONG:
        return json_is_integer(value);
    case BFS_AVRO_FLOAT:
    case BFS_AVRO_DOUBLE:
        return read_real(value, &real);
    case BFS_AVRO_BYTES:
    case BFS_AVRO_STRING:
        return json_is_string(value);
    case BFS_AVRO_FIXED:
        return json_is_string(value) && json_string_length(value) == type->size_bytes;
    case BFS_AVRO_ENUM:
        return find_symbol(type, value) >= 0;
    case BFS_AVRO_ARRAY:
        return json_is_array(value);
    case BFS_AVRO_RECORD:
    case BFS_AVRO_MAP:
        return json_is_object(value);
    case BFS_AVRO_UNION:
        break;
    }
    return true;
}

static void put_real(struct bfs_buffer *out, enum bfs_avro_kind kind, const json_t *value)
{
    double wide;
    read_real(value, &wide);
    float narrow = (float)wide;
    if (kind == BFS_AVRO_FLOAT)
        bfs_buffer_put(out, &narrow, sizeof(narrow));
    else
        bfs_buffer_put(out, &wide, sizeof(wide));
}

static int put_record(struct bfs_buffer *out, const struct bfs_avro_type *type, const json_t *value,
                      struct bfs_err *err)
{
    for (size_t i = 0; i < type->member_count; i++) {
        const struct bfs_avro_member *field = &type->members[i];
        int rc = put_value(out, field->type, json_object_get(value, field->name), err);
        if (rc < 0) {
            bfs_err_wrap(err, "field %s", field->name);
            return rc;
        }
    }
    return 0;
}

static int put_array(struct bfs_buffer *out, const struct bfs_avro_type *item, const json_t *value,
                     struct bfs_err *err)
{
    size_t count = json_array_size(value);
    if (count > 0)
        put_long(out, (int64_t)count);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = put_value(out, item, json_array_get(value, i), err);
    put_long(out, 0);
    return rc;
}

static int put_map(struct bfs_buffer *out, const struct bfs_avro_type *item, const json_t *value,
                   struct bfs_err *err)
{
    if (json_object_size(value) > 0)
        put_long(out, (int64_t)json_object_size(value));
    const char *key;
    json_t *member;
    json_object_foreach((json_t *)value, key, member)
    {
        put_bytes(out, bfs_slice_of(key));
        int rc = put_value(out, item, member, err);
        if (rc < 0)
            return rc;
    }
    put_long(out, 0);
    return 0;
}

static int put_union(struct bfs_buffer *out, const struct bfs_avro_type *type, const json_t *value,
                     struct bfs_err *err)
{
    for (size_t i = 0; i < type->member_count; i++) {
        if (!fits(type->members[i].type, value))
            continue;
        put_long(out, (int64_t)i);
        return put_value(out, type->members[i].type, value, err);
    }
    return bfs_err_set(err, -EINVAL, "the value fits no branch of its Avro union");
}

static int put_value(struct bfs_buffer *out, const struct bfs_avro_type *type, const json_t *value,
                     struct bfs_err *err)
{
    if (!fits(type, value))
        return bfs_err_set(err, -EINVAL, "the value is no Avro %s", bfs_avro_kind_name(type->kind));
    switch (type->kind) {
    case BFS_AVRO_NULL:
        break;
    case BFS_AVRO_BOOLEAN:
        bfs_buffer_put_u8(out, json_is_true(value));
        break;
    case BFS_AVRO_INT:
    case BFS_AVRO_LONG:
        put_long(out, json_integer_value(value));
        break;
    case BFS_AVRO_FLOAT:
    case BFS_AVRO_DOUBLE:
        put_real(out, type->kind, value);
        break;
    case BFS_AVRO_BYTES:
    case BFS_AVRO_STRING:
        put_bytes(out, bytes_of(value));
        break;
    case BFS_AVRO_FIXED:
        bfs_buffer_put(out, json_string_value(value), type->size_bytes);
        break;
    case BFS_AVRO_ENUM:
        put_long(out, find_symbol(type, value));
        break;
    case BFS_AVRO_RECORD:
        return put_record(out, type, value, err);
    case BFS_AVRO_ARRAY:
        return put_array(out, type->members[0].type, value, err);
    case BFS_AVRO_MAP:
        return put_map(out, type->members[0].type, value, err);
    case BFS_AVRO_UNION:
        return put_union(out, type, value, err);
    }
    return 0;
}

static int put_header(struct bfs_avro_writer *writer, json_t *metadata, struct bfs_err *err)
{
    struct bfs_buffer *out = writer->out;
    char *schema = bfs_json_dump(writer->schema.json, JSON_COMPACT | JSON_ENCODE_ANY);
    if (schema == NULL)
        return bfs_err_memory(err);
    bfs_buffer_put_text(out, BFS_AVRO_MAGIC);
    put_long(out, 2 + (int64_t)json_object_size(metadata));
    put_bytes(out, bfs_slice_of("avro.schema"));
    put_bytes(out, bfs_slice_of(schema));
    free(schema);
    put_bytes(out, bfs_slice_of("avro.codec"));
    put_bytes(out, bfs_slice_of("deflate"));
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value)
    {
        put_bytes(out, bfs_slice_of(key));
        put_bytes(out, bytes_of(value));
    }
    put_long(out, 0);
    bfs_buffer_put(out, writer->sync, sizeof(writer->sync));
    return bfs_buffer_check(out, err);
}

static int pack(struct bfs_slice block, struct bfs_buffer *packed, struct bfs_err *err)
{
    z_stream stream = { .next_in = (const Bytef *)block.data, .avail_in = (uInt)block.size };
    if (block.size > INT32_MAX)
        return bfs_err_set(err, -EFBIG, "an Avro record is larger than 2 GiB");
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return bfs_err_memory(err);
    bfs_buffer_clear(packed);
    stream.avail_out = (uInt)deflateBound(&stream, block.size);
    stream.next_out = (Bytef *)bfs_buffer_reserve(packed, stream.avail_out);
    bool is_packed = stream.next_out != NULL && deflate(&stream, Z_FINISH) == Z_STREAM_END;
    packed->size = stream.total_out;
    deflateEnd(&stream);
    return is_packed ? 0 : bfs_err_memory(err);
}

static int end_block(struct bfs_avro_writer *writer, struct bfs_err *err)
{
    if (writer->block_records == 0)
        return 0;
    int rc = pack(bfs_buffer_slice(&writer->block), &writer->packed, err);
    if (rc < 0)
        return rc;
    put_long(writer->out, writer->block_records);
    put_bytes(writer->out, bfs_buffer_slice(&writer->packed));
    bfs_buffer_put(writer->out, writer->sync, sizeof(writer->sync));
    bfs_buffer_clear(&writer->block);
    writer->block_records = 0;
    return bfs_buffer_check(writer->out, err);
}

int bfs_avro_writer_create(json_t *schema, json_t *metadata, struct bfs_buffer *out,
                           struct bfs_avro_writer **writer, struct bfs_err *err)
{
    *writer = calloc(1, sizeof(**writer));
    if (*writer == NULL)
        return bfs_err_memory(err);
    (*writer)->out = out;
    (*writer)->sync[0] = bfs_random();
    (*writer)->sync[1] = bfs_random();
    int rc = bfs_avro_schema_compile(schema, &(*writer)->schema, err);
    if (rc == 0)
        rc = put_header(*writer, metadata, err);
    if (rc < 0) {
        bfs_avro_writer_free(*writer);
        *writer = NULL;
    }
    return rc;
}

int bfs_avro_writer_add(struct bfs_avro_writer *writer, const json_t *record, struct bfs_err *err)
{
    size_t size_before = writer->block.size;
    int rc = put_value(&writer->block, writer->schema.root, record, err);
    if (rc == 0)
        rc = bfs_buffer_check(&writer->block, err);
    if (rc < 0) {
        writer->block.size = size_before;
        return rc;
    }
    writer->block_records++;
    return writer->block.size >= BLOCK_BYTES ? end_block(writer, err) : 0;
}

int bfs_avro_writer_finish(struct bfs_avro_writer *writer, struct bfs_err *err)
{
    return end_block(writer, err);
}

void bfs_avro_writer_free(struct bfs_avro_writer *writer)
{
    if (writer == NULL)
        return;
    bfs_avro_schema_free(&writer->schema);
    bfs_buffer_free(&writer->block);
    bfs_buffer_free(&writer->packed);
    free(writer);
}
