#include "layout/lake/avro.h"
#include "layout/lake/iceberg/manifest.h"
#include "layout/lake/iceberg/manifest_schema.h"

typedef int record_visit(void *context, const json_t *schema, json_t *record, struct bfs_err *err);

static int visit_records(struct bfs_slice bytes, record_visit *visit, void *context,
                         struct bfs_err *err)
{
    struct bfs_avro_reader *reader;
    json_t *record;
    int rc = bfs_avro_reader_open(bytes, &reader, err);
    while (rc == 0 && (rc = bfs_avro_reader_next(reader, &record, err)) > 0) {
        rc = visit(context, bfs_avro_reader_schema(reader), record, err);
        json_decref(record);
    }
    bfs_avro_reader_free(reader);
    return rc;
}

static int read_records(struct bfs_iceberg_table *table, const char *location, record_visit *visit,
                        void *context, struct bfs_err *err)
{
    struct bfs_warehouse *warehouse = table->lake.warehouse;
    const char *key = bfs_warehouse_key_of(warehouse, location);
    if (key == NULL)
        return bfs_err_set(err, -EIO,
                           "the Iceberg table names the manifest '%s', which is outside the "
                           "warehouse; have its manifests rewritten",
                           location);
    struct bfs_buffer bytes = { 0 };
    int rc = warehouse->operations->get(warehouse, key, &bytes, err);
    if (rc == 0) {
        rc = visit_records(bfs_buffer_slice(&bytes), visit, context, err);
        if (rc < 0)
            bfs_err_wrap(err, "%s", location);
    }
    bfs_buffer_free(&bytes);
    return rc;
}

static int damaged(const char *fault, struct bfs_err *err)
{
    return bfs_err_set(err, -EIO, "it is damaged: %s; restore it from a copy", fault);
}

struct list_reading {
    json_t *our_schema;
    json_t *manifests;
};

/* Writers have named these fields in several ways, so they go by id. */
static int take_manifest(void *context, const json_t *schema, json_t *record, struct bfs_err *err)
{
    struct list_reading *reading = context;
    const json_t *ours = json_object_get(reading->our_schema, "fields");
    json_t *manifest = json_object();
    bool is_whole = bfs_iceberg_append(reading->manifests, manifest);
    for (size_t i = 0; is_whole && i < json_array_size(ours); i++) {
        const json_t *field = json_array_get(ours, i);
        const json_t *theirs = bfs_iceberg_find(json_object_get(schema, "fields"), "field-id",
                                                bfs_iceberg_number(field, "field-id"));
        json_t *value = json_object_get(record, bfs_iceberg_text(theirs, "name"));
        if (value != NULL)
            is_whole = json_object_set(manifest, bfs_iceberg_text(field, "name"), value) == 0;
        else if (json_object_get(field, "default") == NULL)
            return damaged("it is no manifest list of format version 2", err);
    }
    return is_whole ? 0 : bfs_err_memory(err);
}

int bfs_iceberg_list_read(struct bfs_iceberg_table *table, const json_t *snapshot,
                          json_t **manifests, struct bfs_err *err)
{
    struct list_reading reading = { bfs_iceberg_list_schema(), json_array() };
    int rc = reading.our_schema == NULL || reading.manifests == NULL ? bfs_err_memory(err) : 0;
    if (rc == 0 && snapshot != NULL)
        rc = read_records(table, bfs_iceberg_text(snapshot, "manifest-list"), take_manifest,
                          &reading, err);
    json_decref(reading.our_schema);

    /* An Avro file that is cut after a block is still one. */
    const json_t *summary = json_object_get(snapshot, "summary");
    if (rc == 0 && json_array_size(reading.manifests) == 0 &&
        strtoll(bfs_iceberg_text(summary, "total-data-files"), NULL, 10) > 0)
        rc = bfs_err_set(err, -EIO, "%s is cut short; restore it from a copy",
                         bfs_iceberg_text(snapshot, "manifest-list"));
    *manifests = bfs_iceberg_whole(reading.manifests, rc == 0);
    return rc;
}

struct entry_reading {
    const json_t *manifest;
    bfs_iceberg_visit *visit;
    void *context;
    uint64_t live_count;
};

static bool inherit(json_t *entry, const char *key, const json_t *manifest, const char *from)
{
    return json_is_integer(json_object_get(entry, key)) ||
           json_object_set(entry, key, json_object_get(manifest, from)) == 0;
}

static json_t *values_of(json_t *record)
{
    json_t *values = json_array();
    bool is_whole = true;
    const char *name;
    json_t *value;
    json_object_foreach(record, name, value)
    {
        is_whole &= json_array_append(values, value) == 0;
    }
    return bfs_iceberg_whole(values, is_whole);
}

static int take_entry(void *context, const json_t *schema, json_t *entry, struct bfs_err *err)
{
    (void)schema;
    struct entry_reading *reading = context;
    json_t *file = json_object_get(entry, "data_file");
    if (bfs_iceberg_entry_location(entry)[0] == '\0')
        return damaged("an entry names no file", err);
    if (bfs_iceberg_number(entry, "status") == BFS_ICEBERG_DELETED)
        return 0;
    if (!inherit(entry, "snapshot_id", reading->manifest, "added_snapshot_id") ||
        !inherit(entry, "sequence_number", reading->manifest, "sequence_number") ||
        !inherit(entry, "file_sequence_number", reading->manifest, "sequence_number") ||
        !bfs_iceberg_set(file, "partition", values_of(json_object_get(file, "partition"))))
        return bfs_err_memory(err);
    reading->live_count++;
    return reading->visit(reading->context, entry, err);
}

int bfs_iceberg_manifest_read(struct bfs_iceberg_table *table, const json_t *manifest,
                              bfs_iceberg_visit *visit, void *context, struct bfs_err *err)
{
    struct entry_reading reading = { .manifest = manifest, .visit = visit, .context = context };
    const char *location = bfs_iceberg_text(manifest, "manifest_path");
    int rc = read_records(table, location, take_entry, &reading, err);
    if (rc == 0 && reading.live_count < bfs_iceberg_manifest_live_count(manifest))
        return bfs_err_set(err, -EIO, "%s is cut short; restore it from a copy", location);
    return rc;
}
