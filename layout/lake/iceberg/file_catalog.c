/* The catalog that needs no server, laid out as Iceberg's Hadoop catalog is:
 *
 *     default.db/NAME/metadata/vN.metadata.json    creating it, exclusively, is the commit
 *     default.db/NAME/metadata/version-hint.text   N, with no line end; written afterwards
 *
 * The hint only says where to start looking. Some readers look no further, so every load mends it.
 * Old versions are removed oldest first: while version N is there, a missing N + 1 was never made.
 */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "layout/lake/iceberg/catalog.h"
#include "layout/lake/iceberg/updates.h"
#include "layout/lake/json_text.h"

#define KEPT_VERSIONS 100
#define VERSION_SUFFIX ".metadata.json"
#define HINT_NAME "version-hint.text"

struct file_catalog {
    struct bfs_iceberg_catalog catalog;
    struct bfs_warehouse *warehouse;
    char folder[NAME_MAX + 32];

    /* As last read or written. The text saves parsing it again. */
    int64_t version;
    struct bfs_buffer text;
    json_t *metadata;
};

struct key {
    char text[NAME_MAX + 96];
};

static struct key version_key(const struct file_catalog *files, int64_t version)
{
    struct key key;
    (void)snprintf(key.text, sizeof(key.text), "%s/v%" PRId64 VERSION_SUFFIX, files->folder,
                   version);
    return key;
}

static struct key hint_key(const struct file_catalog *files)
{
    struct key key;
    (void)snprintf(key.text, sizeof(key.text), "%s/" HINT_NAME, files->folder);
    return key;
}

static int choose_table(struct file_catalog *files, const char *name, struct bfs_err *err)
{
    if (strlen(name) > NAME_MAX)
        return bfs_err_set(err, -ENAMETOOLONG, "the table's name is too long for a lake");
    (void)snprintf(files->folder, sizeof(files->folder), "default.db/%s/metadata", name);
    return 0;
}

/* 0 unless the text is digits and then the suffix. */
static int64_t parse_version(const char *text, const char *suffix)
{
    size_t digits = strspn(text, "0123456789");
    if (digits > 18 || text[0] == '0' || strcmp(text + digits, suffix) != 0)
        return 0;
    return strtoll(text, NULL, 10);
}

/* 0 if there is none that can be used. */
static int64_t read_hint(struct file_catalog *files)
{
    struct bfs_warehouse *warehouse = files->warehouse;
    struct bfs_buffer text = { 0 };
    struct bfs_err unused;
    int64_t version = 0;
    if (warehouse->operations->get(warehouse, hint_key(files).text, &text, &unused) == 0 &&
        bfs_buffer_terminate(&text) != NULL)
        version = parse_version(text.data, "");
    bfs_buffer_free(&text);
    return version;
}

static int write_hint(struct file_catalog *files, struct bfs_err *err)
{
    char text[24];
    (void)snprintf(text, sizeof(text), "%" PRId64, files->version);
    return files->warehouse->operations->replace(files->warehouse, hint_key(files).text,
                                                 bfs_slice_of(text), err);
}

/* Returns 1 and replaces *text, or 0 if there is no such version. */
static int read_version(struct file_catalog *files, int64_t version, struct bfs_buffer *text,
                        struct bfs_err *err)
{
    struct bfs_warehouse *warehouse = files->warehouse;
    struct bfs_buffer read = { 0 };
    int rc = warehouse->operations->get(warehouse, version_key(files, version).text, &read, err);
    if (rc < 0) {
        bfs_buffer_free(&read);
        return rc == -ENOENT ? 0 : rc;
    }
    bfs_buffer_free(text);
    *text = read;
    return 1;
}

struct search {
    size_t folder_bytes;
    int64_t newest;
};

static int note_version(void *context, const char *key, struct bfs_err *err)
{
    (void)err;
    struct search *search = context;
    const char *name = key + search->folder_bytes + 1;
    int64_t version = name[0] == 'v' ? parse_version(name + 1, VERSION_SUFFIX) : 0;
    if (version > search->newest)
        search->newest = version;
    return 0;
}

/* Looks from *version on, which may be 0 or gone, and leaves the newest there. */
static int read_newest(struct file_catalog *files, int64_t *version, struct bfs_buffer *text,
                       struct bfs_err *err)
{
    int rc = *version == 0 ? 0 : read_version(files, *version, text, err);
    if (rc == 0) {
        struct search search = { .folder_bytes = strlen(files->folder) };
        rc = files->warehouse->operations->list(files->warehouse, files->folder, note_version,
                                                &search, err);
        if (rc == 0 && search.newest == 0)
            return bfs_err_set(err, -ENOENT, "there is no Iceberg table in %s", files->folder);
        *version = search.newest;
        if (rc == 0)
            rc = read_version(files, *version, text, err);
        if (rc == 0)
            return bfs_err_set(err, -EIO, "%s vanished; try again",
                               version_key(files, *version).text);
    }
    while (rc > 0 && (rc = read_version(files, *version + 1, text, err)) > 0)
        ++*version;
    return rc;
}

/* Takes the text and the metadata. */
static void remember(struct file_catalog *files, int64_t version, struct bfs_buffer *text,
                     json_t *metadata)
{
    json_decref(files->metadata);
    bfs_buffer_free(&files->text);
    files->version = version;
    files->text = *text;
    files->metadata = metadata;
    *text = (struct bfs_buffer){ 0 };
}

static bool is_remembered(const struct file_catalog *files, int64_t version,
                          const struct bfs_buffer *text)
{
    return version == files->version &&
           bfs_slice_equal(bfs_buffer_slice(text), bfs_buffer_slice(&files->text));
}

static int parse(struct file_catalog *files, int64_t version, struct bfs_buffer *text,
                 struct bfs_err *err)
{
    json_error_t fault;
    json_t *metadata = bfs_json_load(bfs_buffer_slice(text), JSON_ALLOW_NUL, &fault);
    if (metadata == NULL && bfs_json_lacked_memory(&fault))
        return bfs_err_memory(err);
    if (metadata == NULL)
        return bfs_err_set(err, -EIO, "%s/%s is damaged (%s); restore it from a copy",
                           files->warehouse->url, version_key(files, version).text, fault.text);
    remember(files, version, text, metadata);
    return 0;
}

static int load(struct bfs_iceberg_catalog *catalog, const char *name, json_t **metadata,
                struct bfs_err *err)
{
    struct file_catalog *files = (struct file_catalog *)catalog;
    int rc = choose_table(files, name, err);
    if (rc < 0)
        return rc;
    struct bfs_buffer text = { 0 };
    int64_t hint = read_hint(files);
    int64_t version = hint;
    rc = read_newest(files, &version, &text, err);
    if (rc == 0 && !is_remembered(files, version, &text))
        rc = parse(files, version, &text, err);
    bfs_buffer_free(&text);
    if (rc == 0 && version != hint) {
        rc = write_hint(files, err);
        rc = rc == -ENOENT ? -EIO : rc;
    }
    *metadata = rc == 0 ? json_incref(files->metadata) : NULL;
    return rc;
}

/* What fails here is left for the next commit. */
static void remove_old_versions(struct file_catalog *files)
{
    struct bfs_warehouse *warehouse = files->warehouse;
    struct bfs_buffer text = { 0 };
    struct bfs_err unused;
    int64_t last = files->version - KEPT_VERSIONS;
    int64_t first = last;
    int rc = 0;
    while (first > 1 && (rc = read_version(files, first - 1, &text, &unused)) > 0)
        first--;
    bfs_buffer_free(&text);
    for (int64_t version = first; rc >= 0 && version > 0 && version <= last; version++)
        rc = warehouse->operations->remove(warehouse, version_key(files, version).text, &unused);
}

static int print(const json_t *metadata, struct bfs_buffer *out, struct bfs_err *err)
{
    char *text = bfs_json_dump(metadata, JSON_COMPACT);
    if (text == NULL)
        return bfs_err_memory(err);
    bfs_buffer_put(out, text, strlen(text));
    free(text);
    return bfs_buffer_check(out, err);
}

static int lose_race(const struct file_catalog *files, struct bfs_err *err)
{
    return bfs_err_set(err, -EAGAIN, "someone else committed to %s first", files->folder);
}

static int publish(struct file_catalog *files, int64_t version, json_t *metadata,
                   struct bfs_err *err)
{
    struct bfs_warehouse *warehouse = files->warehouse;
    struct bfs_buffer text = { 0 };
    int rc = print(metadata, &text, err);
    if (rc == 0)
        rc = warehouse->operations->create(warehouse, version_key(files, version).text,
                                           bfs_buffer_slice(&text), err);
    if (rc < 0) {
        bfs_buffer_free(&text);
        return rc == -EEXIST ? lose_race(files, err) : rc;
    }
    remember(files, version, &text, json_incref(metadata));
    rc = write_hint(files, err);
    if (rc == 0)
        remove_old_versions(files);
    return rc == -EAGAIN ? -EIO : rc;
}

static int create(struct bfs_iceberg_catalog *catalog, const char *name, json_t *request,
                  json_t **metadata, struct bfs_err *err)
{
    struct file_catalog *files = (struct file_catalog *)catalog;
    json_t *first = NULL;
    int rc = load(catalog, name, &first, err);
    if (rc == 0)
        rc = lose_race(files, err);
    if (rc == -ENOENT)
        rc = bfs_iceberg_apply_create(request, &first, err);
    if (rc == 0)
        rc = publish(files, 1, first, err);
    *metadata = bfs_iceberg_whole(first, rc == 0);
    return rc;
}

/* Creating the next version proves nothing if the table was replaced, or is a hundred on. */
static int check_still_there(struct file_catalog *files, struct bfs_err *err)
{
    struct bfs_buffer text = { 0 };
    int rc = read_version(files, files->version, &text, err);
    if (rc >= 0)
        rc = rc > 0 && is_remembered(files, files->version, &text) ? 0 : lose_race(files, err);
    bfs_buffer_free(&text);
    return rc;
}

static bool log_previous_version(const struct file_catalog *files, json_t *next)
{
    const json_t *old_log = json_object_get(files->metadata, "metadata-log");
    size_t count = json_array_size(old_log);
    json_t *log = json_array();
    bool is_whole = true;
    for (size_t i = count > KEPT_VERSIONS - 2 ? count - (KEPT_VERSIONS - 2) : 0; i < count; i++)
        is_whole &= json_array_append(log, json_array_get(old_log, i)) == 0;
    json_t *entry = json_pack(
        "{sI ss++}", "timestamp-ms", bfs_iceberg_number(files->metadata, "last-updated-ms"),
        "metadata-file", files->warehouse->url, "/", version_key(files, files->version).text);
    is_whole &= bfs_iceberg_append(log, entry);
    return bfs_iceberg_set(next, "metadata-log", bfs_iceberg_whole(log, is_whole));
}

static int commit(struct bfs_iceberg_catalog *catalog, const char *name, json_t *request,
                  json_t **metadata, struct bfs_err *err)
{
    struct file_catalog *files = (struct file_catalog *)catalog;
    json_t *next = NULL;
    int rc = choose_table(files, name, err);
    if (rc == 0)
        rc = check_still_there(files, err);
    if (rc == 0)
        rc = bfs_iceberg_apply_commit(files->metadata, request, &next, err);
    if (rc == 0 && !log_previous_version(files, next))
        rc = bfs_err_memory(err);
    if (rc == 0)
        rc = publish(files, files->version + 1, next, err);
    *metadata = bfs_iceberg_whole(next, rc == 0);
    return rc;
}

static void close_catalog(struct bfs_iceberg_catalog *catalog)
{
    struct file_catalog *files = (struct file_catalog *)catalog;
    json_decref(files->metadata);
    bfs_buffer_free(&files->text);
    free(files);
}

int bfs_iceberg_catalog_open_files(struct bfs_warehouse *warehouse,
                                   struct bfs_iceberg_catalog **out, struct bfs_err *err)
{
    static const struct bfs_iceberg_catalog_operations operations = {
        .load = load,
        .create = create,
        .commit = commit,
        .close = close_catalog,
    };
    struct file_catalog *files = calloc(1, sizeof(*files));
    if (files == NULL)
        return bfs_err_memory(err);
    files->catalog.operations = &operations;
    files->warehouse = warehouse;
    *out = &files->catalog;
    return 0;
}
