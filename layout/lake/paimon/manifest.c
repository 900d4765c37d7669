#include "layout/lake/paimon/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

enum {
    LIST_VERSION = 2,
    MANIFEST_BYTES = 8 << 20,
};

static int read_records(const struct bfs_paimon_table *table, const char *name,
                        bfs_paimon_visit *visit, void *context, struct bfs_err *err)
{
    struct bfs_buffer bytes = { 0 };
    struct bfs_avro_reader *reader = NULL;
    json_t *record;
    int rc = bfs_paimon_get(table, bfs_paimon_key(table, "manifest/%s", name), &bytes, err);
    int read = rc < 0 ? 0 : bfs_avro_reader_open(bfs_buffer_slice(&bytes), &reader, err);
    while (rc == 0 && read >= 0 && (read = bfs_avro_reader_next(reader, &record, err)) > 0) {
        rc = visit(context, record, err);
        json_decref(record);
    }
    if (read < 0)
        bfs_err_wrap(err, "%s/manifest/%s", table->folder, name);
    bfs_avro_reader_free(reader);
    bfs_buffer_free(&bytes);
    return read < 0 ? read : rc;
}

static int append_record(void *list, json_t *record, struct bfs_err *err)
{
    return json_array_append(list, record) < 0 ? bfs_err_memory(err) : 0;
}

int bfs_paimon_list_read(const struct bfs_paimon_table *table, const json_t *snapshot,
                         const char *member, json_t *list, struct bfs_err *err)
{
    return read_records(table, bfs_paimon_text(snapshot, member), append_record, list, err);
}

int bfs_paimon_list_all(const struct bfs_paimon_table *table, const json_t *snapshot, json_t **out,
                        struct bfs_err *err)
{
    *out = json_array();
    if (*out == NULL || snapshot == NULL)
        return *out == NULL ? bfs_err_memory(err) : 0;
    int rc = bfs_paimon_list_read(table, snapshot, "baseManifestList", *out, err);
    return rc < 0 ? rc : bfs_paimon_list_read(table, snapshot, "deltaManifestList", *out, err);
}

/* Takes the schema. */
static int begin_file(json_t *schema, struct bfs_buffer *bytes, struct bfs_avro_writer **writer,
                      struct bfs_err *err)
{
    int rc = schema == NULL ? bfs_err_memory(err)
                            : bfs_avro_writer_create(schema, NULL, bytes, writer, err);
    json_decref(schema);
    return rc;
}

static int store_file(const struct bfs_paimon_table *table, const char *name,
                      struct bfs_avro_writer *writer, const struct bfs_buffer *bytes,
                      struct bfs_err *err)
{
    struct bfs_warehouse *warehouse = table->lake.warehouse;
    char *key = bfs_paimon_key(table, "manifest/%s", name);
    int rc = key == NULL ? bfs_err_memory(err) : bfs_avro_writer_finish(writer, err);
    if (rc == 0)
        rc = warehouse->operations->create(warehouse, key, bfs_buffer_slice(bytes), err);
    free(key);
    return rc;
}

int64_t bfs_paimon_list_write(const struct bfs_paimon_table *table, const char *name,
                              const json_t *list, struct bfs_err *err)
{
    struct bfs_buffer bytes = { 0 };
    struct bfs_avro_writer *writer = NULL;
    int rc = begin_file(bfs_paimon_list_schema(), &bytes, &writer, err);
    for (size_t i = 0; rc == 0 && i < json_array_size(list); i++) {
        json_t *record = json_array_get(list, i);
        rc = json_object_set_new(record, "_VERSION", json_integer(LIST_VERSION)) < 0
                 ? bfs_err_memory(err)
                 : bfs_avro_writer_add(writer, record, err);
    }
    if (rc == 0)
        rc = store_file(table, name, writer, &bytes, err);
    int64_t size_bytes = (int64_t)bytes.size;
    bfs_avro_writer_free(writer);
    bfs_buffer_free(&bytes);
    return rc < 0 ? rc : size_bytes;
}

/* Netting. A file can be deleted and added again, so deletes are counted. */

struct netting {
    json_t *deletes; /* by identity: [those still to come, adds that were dropped for them] */
    bfs_paimon_visit *visit;
    void *context;
};

struct identity {
    char text[33];
};

static struct identity identity_of(const json_t *entry)
{
    const json_t *file = json_object_get(entry, "_FILE");
    const json_t *partition = json_object_get(entry, "_PARTITION");
    const char *name = bfs_paimon_text(file, "_FILE_NAME");
    uint64_t seed = (uint64_t)bfs_paimon_number(entry, "_BUCKET") << 32 ^
                    (uint64_t)bfs_paimon_number(file, "_LEVEL");
    seed = XXH3_64bits_withSeed(json_string_value(partition), json_string_length(partition), seed);
    XXH128_hash_t hash = XXH3_128bits_withSeed(name, strlen(name), seed);
    struct identity identity;
    (void)snprintf(identity.text, sizeof(identity.text), "%016" PRIx64 "%016" PRIx64, hash.high64,
                   hash.low64);
    return identity;
}

static void add_to(json_t *counter, json_int_t step)
{
    json_integer_set(counter, json_integer_value(counter) + step);
}

static int count_delete(void *context, json_t *entry, struct bfs_err *err)
{
    const struct netting *netting = context;
    if (bfs_paimon_number(entry, "_KIND") != BFS_PAIMON_DELETE)
        return 0;
    struct identity identity = identity_of(entry);
    json_t *counters = json_object_get(netting->deletes, identity.text);
    if (counters != NULL)
        add_to(json_array_get(counters, 0), 1);
    else if (json_object_set_new(netting->deletes, identity.text, json_pack("[ii]", 1, 0)) < 0)
        return bfs_err_memory(err);
    return 0;
}

static int pass_net(void *context, json_t *entry, struct bfs_err *err)
{
    const struct netting *netting = context;
    const json_t *counters = json_object_size(netting->deletes) == 0
                                 ? NULL
                                 : json_object_get(netting->deletes, identity_of(entry).text);
    json_t *to_come = json_array_get(counters, 0);
    json_t *dropped = json_array_get(counters, 1);
    bool is_delete = bfs_paimon_number(entry, "_KIND") == BFS_PAIMON_DELETE;
    bool cancels = json_integer_value(is_delete ? dropped : to_come) > 0;
    if (is_delete)
        add_to(to_come, -1);
    if (!cancels)
        return netting->visit(netting->context, entry, err);
    add_to(dropped, is_delete ? -1 : 1);
    return 0;
}

int bfs_paimon_visit_net(const struct bfs_paimon_table *table, const json_t *list, size_t first,
                         bfs_paimon_visit *visit, void *context, struct bfs_err *err)
{
    struct netting netting = { json_object(), visit, context };
    int rc = netting.deletes == NULL ? bfs_err_memory(err) : 0;
    for (size_t i = first; rc == 0 && i < json_array_size(list); i++) {
        const json_t *manifest = json_array_get(list, i);
        if (bfs_paimon_number(manifest, "_NUM_DELETED_FILES") > 0)
            rc = read_records(table, bfs_paimon_text(manifest, "_FILE_NAME"), count_delete,
                              &netting, err);
    }
    for (size_t i = first; rc == 0 && i < json_array_size(list); i++)
        rc = read_records(table, bfs_paimon_text(json_array_get(list, i), "_FILE_NAME"), pass_net,
                          &netting, err);
    json_decref(netting.deletes);
    return rc;
}

/* Writing */

static bool widen(struct bfs_lake_file *owner, struct bfs_lake_statistics *bounds,
                  struct bfs_type type, const struct bfs_value *value)
{
    enum bfs_storage storage = bfs_type_storage(type);
    bounds->nulls += value->null;
    bounds->nans += !value->null && storage == BFS_STORAGE_REAL && __builtin_isnan(value->real);
    if (value->null)
        return true;
    bool is_lower = !bounds->has_bounds || bfs_value_compare(storage, value, &bounds->lower) < 0;
    bool is_higher = !bounds->has_bounds || bfs_value_compare(storage, value, &bounds->upper) > 0;
    bounds->has_bounds = true;
    return (!is_lower || bfs_lake_file_keep(owner, type, value, &bounds->lower)) &&
           (!is_higher || bfs_lake_file_keep(owner, type, value, &bounds->upper));
}

static int note_partition(struct bfs_paimon_manifests *manifests, const json_t *entry,
                          struct bfs_err *err)
{
    const struct bfs_paimon_table *table = manifests->table;
    const struct bfs_order *key = &table->partition_key;
    struct bfs_lake_file *bounds = &manifests->bounds;
    struct bfs_lake_file file = { 0 };
    if (bounds->columns == NULL)
        bounds->columns = bfs_lake_file_allocate(bounds, key->count * sizeof(*bounds->columns));
    int rc = bounds->columns == NULL ? bfs_err_memory(err)
                                     : bfs_paimon_entry_read(table, entry, &file, err);
    for (size_t i = 0; rc == 0 && i < key->count; i++) {
        if (!widen(bounds, &bounds->columns[i], table->lake.schema->fields[key->columns[i]].type,
                   &file.partition[i]))
            rc = bfs_err_memory(err);
    }
    bfs_lake_file_free(&file);
    return rc;
}

int bfs_paimon_manifests_add(void *context, json_t *entry, struct bfs_err *err)
{
    struct bfs_paimon_manifests *manifests = context;
    int rc = manifests->writer != NULL ? 0
                                       : begin_file(bfs_paimon_entry_schema(), &manifests->bytes,
                                                    &manifests->writer, err);
    if (rc == 0)
        rc = note_partition(manifests, entry, err);
    if (rc == 0)
        rc = bfs_avro_writer_add(manifests->writer, entry, err);
    manifests->counts[bfs_paimon_number(entry, "_KIND") == BFS_PAIMON_DELETE]++;
    bool is_full = rc == 0 && manifests->bytes.size >= MANIFEST_BYTES;
    return is_full ? bfs_paimon_manifests_end(manifests, 0, err) : rc;
}

static int store_manifest(struct bfs_paimon_manifests *manifests, struct bfs_err *err)
{
    const struct bfs_paimon_table *table = manifests->table;
    char name[192];
    (void)snprintf(name, sizeof(name), "%s-%zu", manifests->name, json_array_size(manifests->list));
    int rc = store_file(table, name, manifests->writer, &manifests->bytes, err);
    if (rc < 0)
        return rc;
    json_t *record = json_pack(
        "{ss sI sI sI so sI}", "_FILE_NAME", name, "_FILE_SIZE", (json_int_t)manifests->bytes.size,
        "_NUM_ADDED_FILES", manifests->counts[BFS_PAIMON_ADD], "_NUM_DELETED_FILES",
        manifests->counts[BFS_PAIMON_DELETE], "_PARTITION_STATS",
        bfs_paimon_statistics(table->lake.schema, &table->partition_key, manifests->bounds.columns),
        "_SCHEMA_ID", bfs_paimon_number(table->schema, "id"));
    return json_array_append_new(manifests->list, record) < 0 ? bfs_err_memory(err) : 0;
}

int bfs_paimon_manifests_end(struct bfs_paimon_manifests *manifests, int rc, struct bfs_err *err)
{
    if (rc == 0 && manifests->writer != NULL)
        rc = store_manifest(manifests, err);
    bfs_avro_writer_free(manifests->writer);
    bfs_buffer_free(&manifests->bytes);
    bfs_lake_file_free(&manifests->bounds);
    *manifests =
        (struct bfs_paimon_manifests){ manifests->table, manifests->name, .list = manifests->list };
    return rc;
}
