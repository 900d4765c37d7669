/* Writers keep to one order of keys, so each key remembers which followed it last time, and the
 * next is nearly always found by one comparison. */
#include "layout/text/object.h"

#include "layout/base/array.h"
#include "layout/text/json.h"

struct bfs_object_key {
    struct bfs_slice name;
    size_t follower;
    uint64_t last_object; /* that had this key */
};

static int prepare(struct bfs_object_reader *reader, const struct bfs_schema *schema,
                   struct bfs_err *err)
{
    reader->keys = calloc(schema->count + 1, sizeof(*reader->keys));
    if (reader->keys == NULL)
        return bfs_err_memory(err);
    for (size_t i = 0; i < schema->count; i++) {
        reader->keys[i].name = bfs_slice_of(schema->fields[i].name);
        reader->keys[i].follower = (i + 1) % schema->count;
    }
    return 0;
}

void bfs_object_reader_free(struct bfs_object_reader *reader)
{
    free(reader->keys);
    bfs_buffer_free(&reader->unescaped);
    *reader = (struct bfs_object_reader){ 0 };
}

/* Takes a string that has escapes or is not ASCII. Its text lasts until the next such string. */
static int take_hard_string(struct bfs_object_reader *reader, struct bfs_json_reader *json,
                            struct bfs_slice *text, struct bfs_err *err)
{
    struct bfs_slice contents;
    int rc = bfs_json_take_string(json, &contents, err);
    if (rc < 0)
        return rc;
    char *room = bfs_buffer_reserve(&reader->unescaped, contents.size);
    if (room == NULL)
        return bfs_err_memory(err);
    *text = (struct bfs_slice){ room, bfs_json_unescape(contents, room) };
    return 0;
}

static inline bool same_name(struct bfs_slice key, struct bfs_slice name)
{
    if (key.size != name.size)
        return false;
    for (size_t i = 0; i < key.size; i++) {
        if (key.data[i] != name.data[i])
            return strncasecmp(key.data, name.data, key.size) == 0;
    }
    return true;
}

/* Returns the column that the next key names. */
static inline int take_key(struct bfs_object_reader *reader, const struct bfs_schema *schema,
                           struct bfs_json_reader *json, size_t previous, struct bfs_err *err)
{
    if (bfs_json_peek(json) != '"')
        return bfs_json_unexpected(json, "a key in double quotes", err);
    struct bfs_slice key;
    int rc = bfs_json_take_plain_string(json, &key) ? 0 : take_hard_string(reader, json, &key, err);
    if (rc < 0)
        return rc;
    if (!bfs_json_take(json, ':'))
        return bfs_json_unexpected(json, "a colon", err);

    size_t expected = reader->keys[previous].follower;
    if (same_name(key, reader->keys[expected].name))
        return (int)expected;
    int index = bfs_schema_require(schema, key, err);
    if (index >= 0)
        reader->keys[previous].follower = (size_t)index;
    return index;
}

/* Python writes NaN and Infinity bare, though JSON has no such words. */
static bool take_unlawful_real(struct bfs_json_reader *json, struct bfs_slice *value)
{
    static const char *const words[] = { "NaN", "Infinity", "-Infinity" };
    for (size_t i = 0; i < BFS_COUNT(words); i++) {
        *value = bfs_slice_of(words[i]);
        if (json->text.size - json->at >= value->size &&
            memcmp(json->text.data + json->at, value->data, value->size) == 0) {
            json->at += value->size;
            return true;
        }
    }
    return false;
}

static int set_compact(struct bfs_batch *batch, size_t index, struct bfs_slice value,
                       struct bfs_err *err)
{
    struct bfs_column *column = &batch->columns[index];
    char *room = bfs_column_begin_bytes(column, batch->rows, value.size);
    if (room == NULL)
        return bfs_err_memory(err);
    bfs_column_end_bytes(column, batch->rows, bfs_json_compact(value, room));
    return bfs_target_check_length(batch, index, err);
}

static int read_unquoted(struct bfs_json_reader *json, struct bfs_batch *batch, size_t index,
                         struct bfs_err *err)
{
    struct bfs_type type = batch->schema->fields[index].type;
    struct bfs_slice value;
    size_t start = json->at;
    if (bfs_json_take_value(json, &value, err) < 0 &&
        (bfs_type_storage(type) != BFS_STORAGE_REAL || json->at != start ||
         !take_unlawful_real(json, &value))) {
        bfs_target_blame(batch, index, err);
        return -EINVAL;
    }
    if (value.data[0] == 'n')
        return bfs_target_set_null(batch, index, err);
    if (type.kind == BFS_STRING || type.kind == BFS_JSON)
        return set_compact(batch, index, value, err);
    if (type.kind != BFS_BYTES)
        return bfs_target_set_parsed(batch, index, value, false, err);
    bfs_err_format(err, "'%s' is not a valid BYTES; write a string of base64",
                   bfs_show(value).text);
    bfs_target_blame(batch, index, err);
    return -EINVAL;
}

static inline int read_value(struct bfs_object_reader *reader, struct bfs_json_reader *json,
                             struct bfs_batch *batch, size_t index, struct bfs_err *err)
{
    if (bfs_json_peek(json) != '"' || batch->schema->fields[index].type.kind == BFS_JSON)
        return read_unquoted(json, batch, index, err);
    struct bfs_slice text;
    if (bfs_json_take_plain_string(json, &text))
        return bfs_target_set_text(batch, index, text, true, json->text, err);
    int rc = take_hard_string(reader, json, &text, err);
    if (rc == 0)
        return bfs_target_set_text(batch, index, text, true, text, err);
    bfs_target_blame(batch, index, err);
    return rc;
}

/* Returns how many columns were set. */
static int read_members(struct bfs_object_reader *reader, struct bfs_json_reader *json,
                        struct bfs_batch *batch, struct bfs_err *err)
{
    if (bfs_json_take(json, '}'))
        return 0;
    int count = 0;
    size_t previous = batch->schema->count;
    do {
        int index = take_key(reader, batch->schema, json, previous, err);
        if (index < 0)
            return index;
        struct bfs_object_key *key = &reader->keys[index];
        if (key->last_object == reader->objects)
            return bfs_err_set(err, -EINVAL, "the key '%s' appears twice; keep one",
                               bfs_show(key->name).text);
        key->last_object = reader->objects;
        previous = (size_t)index;
        int rc = read_value(reader, json, batch, previous, err);
        if (rc < 0)
            return rc;
        count++;
    } while (bfs_json_take(json, ','));
    return bfs_json_take(json, '}') ? count : bfs_json_unexpected(json, "a comma or }", err);
}

int bfs_object_read(struct bfs_object_reader *reader, const struct bfs_target *target,
                    struct bfs_slice text, struct bfs_batch *batch, struct bfs_err *err)
{
    const struct bfs_schema *schema = target->schema;
    if (reader->keys == NULL && prepare(reader, schema, err) < 0)
        return -ENOMEM;
    reader->objects++;

    struct bfs_json_reader json = { text, 0 };
    if (!bfs_json_take(&json, '{'))
        return bfs_json_unexpected(&json, "an object, one to a line,", err);
    int count = read_members(reader, &json, batch, err);
    if (count < 0)
        return count;
    int rc = bfs_json_expect_end(&json, err);
    for (size_t i = 0; rc == 0 && (size_t)count < schema->count && i < schema->count; i++) {
        if (reader->keys[i].last_object != reader->objects)
            rc = bfs_target_set_absent(target, batch, i, err);
    }
    return rc;
}
