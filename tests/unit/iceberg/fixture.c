#include "tests/unit/iceberg/fixture.h"

#include <ftw.h>
#include <stdio.h>

#define DATA "default.db/t/data/"

struct fixture fixture;

void fixture_start(void)
{
    static size_t day = 0;
    static size_t id = 1;
    static const struct bfs_field fields[] = {
        { .id = 1, .name = "day", .type = { .kind = BFS_STRING } },
        { .id = 2,
          .name = "id",
          .type = { .kind = BFS_INT },
          .not_null = true,
          .comment = "the key" },
    };
    fixture = (struct fixture){
        .root = "/tmp/bucketfs-iceberg-XXXXXX",
        .shape = { .schema = bfs_schema_create(),
                   .partition_key = { 1, &day },
                   .bucket_key = { 1, &id },
                   .bucket_count = 2 },
        .writer = "us",
    };
    cr_assert_not_null(mkdtemp(fixture.root));
    cr_assert_ok(bfs_warehouse_open_folder(fixture.root, &fixture.warehouse, &fixture.err));
    for (size_t i = 0; i < BFS_COUNT(fields); i++)
        cr_assert_ok(bfs_schema_add(fixture.shape.schema, &fields[i], &fixture.err));
    fixture.table = fixture_open();
    cr_assert_not(fixture.table->exists);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void fixture_end(void)
{
    iceberg->close(fixture.table);
    fixture.warehouse->operations->close(fixture.warehouse);
    bfs_schema_release(fixture.shape.schema);
    cr_expect_eq(nftw(fixture.root, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

struct bfs_lake_table *fixture_open(void)
{
    struct bfs_lake_site site = { .warehouse = fixture.warehouse, .name = "t" };
    struct bfs_lake_table *table;
    cr_assert_ok(iceberg->open(&site, &table, &fixture.err));
    cr_assert_ok(iceberg->refresh(table, &fixture.err));
    return table;
}

int fixture_define(struct bfs_lake_table *table)
{
    return iceberg->define(table, &fixture.shape, (struct bfs_lake_note){ "columns", "1:1" },
                           &fixture.err);
}

int fixture_commit_change(struct bfs_lake_table *table, struct bfs_lake_change change, int added,
                          int removed)
{
    static unsigned attempts;
    char stem[16];
    char note[16];
    char added_key[48];
    char removed_key[48];
    (void)snprintf(stem, sizeof(stem), "s%u", attempts++);
    (void)snprintf(note, sizeof(note), "%d", added);
    (void)snprintf(added_key, sizeof(added_key), DATA "%d", added);
    (void)snprintf(removed_key, sizeof(removed_key), DATA "%d", removed);
    struct bfs_value day = { .null = added % 5 == 4, .bytes = bfs_slice_of(note) };
    struct bfs_lake_statistics columns[3] = {
        [1] = { .has_bounds = true, .lower.integer = added, .upper.integer = added },
    };
    struct bfs_lake_file file = {
        .key = added_key,
        .partition = &day,
        .bucket = added % 2 == 0 ? 1 : BFS_LAKE_NULL_BUCKET,
        .bucket_count = fixture.shape.bucket_count,
        .rows = (uint64_t)added + 1,
        .size_bytes = 100,
        .columns = columns,
    };
    change.shape = &fixture.shape;
    change.writer = fixture.writer;
    change.stem = stem;
    change.added = &(bfs_lake_files){ .items = &file, .count = added >= 0 };
    change.removed_keys = (const char *[]){ removed_key };
    change.removed_count = removed >= 0;
    change.note = (struct bfs_lake_note){ "last", note };
    return iceberg->commit(table, &change, &fixture.err);
}

int fixture_commit(struct bfs_lake_table *table, int added, int removed)
{
    return fixture_commit_change(table, (struct bfs_lake_change){ 0 }, added, removed);
}

static uint64_t number_of(const char *key)
{
    return strtoull(key + strlen(DATA), NULL, 10);
}

uint64_t fixture_live(struct bfs_lake_table *table)
{
    bfs_lake_files files = { 0 };
    uint64_t live = 0;
    cr_assert_ok(iceberg->list_files(table, &fixture.shape, &files, &fixture.err));
    for (size_t i = 0; i < files.count; i++) {
        const struct bfs_lake_file *file = &files.items[i];
        uint64_t number = number_of(file->key);
        cr_assert_eq(live >> number & 1, 0, "%s is there twice", file->key);
        live |= UINT64_C(1) << number;
        cr_assert_eq(file->rows, number + 1);
        cr_assert_eq(file->bucket, number % 2 == 0 ? 1 : BFS_LAKE_NULL_BUCKET);
        cr_assert_eq(file->partition->null, number % 5 == 4);
        cr_assert(file->partition->null ||
                  bfs_slice_equal(file->partition->bytes, bfs_slice_of(file->key + strlen(DATA))));
    }
    bfs_lake_files_free(&files);
    return live;
}

static int note_needed(void *needed, const char *key, struct bfs_err *err)
{
    (void)err;
    if (strncmp(key, DATA, strlen(DATA)) == 0)
        *(uint64_t *)needed |= UINT64_C(1) << number_of(key);
    return 0;
}

uint64_t fixture_needed(struct bfs_lake_table *table)
{
    uint64_t needed = 0;
    cr_assert_ok(iceberg->visit_needed(table, note_needed, &needed, &fixture.err));
    return needed;
}

char *fixture_read(const char *key)
{
    struct bfs_buffer text = { 0 };
    if (fixture.warehouse->operations->get(fixture.warehouse, key, &text, &fixture.err) == 0)
        bfs_buffer_terminate(&text);
    return text.data;
}

static json_t *version_key(long after_hint)
{
    char *hint = fixture_read(METADATA "version-hint.text");
    json_t *key = json_sprintf(METADATA "v%ld.metadata.json", strtol(hint, NULL, 10) + after_hint);
    free(hint);
    return key;
}

json_t *fixture_metadata(void)
{
    json_t *key = version_key(0);
    char *text = fixture_read(json_string_value(key));
    json_t *metadata = json_loads(text, 0, NULL);
    cr_assert_not_null(metadata);
    free(text);
    json_decref(key);
    return metadata;
}

void fixture_publish(json_t *metadata)
{
    json_t *key = version_key(1);
    char *text = json_dumps(metadata, 0);
    cr_assert_ok(fixture.warehouse->operations->create(fixture.warehouse, json_string_value(key),
                                                       bfs_slice_of(text), &fixture.err));
    free(text);
    json_decref(key);
    json_decref(metadata);
}
