#include "tests/unit/parquet/file.h"

#include <sys/mman.h>

#include "layout/base/io.h"

int test_empty_file(void)
{
    int fd = memfd_create("parquet", MFD_CLOEXEC);
    cr_assert_geq(fd, 0);
    return fd;
}

struct test_file test_file_of(const struct bfs_batch *batch)
{
    struct test_file file = { .fd = test_empty_file() };
    struct bfs_err err;
    struct bfs_parquet_writer *writer;
    uint64_t size_bytes;
    cr_assert_eq(bfs_parquet_writer_create(file.fd, batch->schema, &writer, &err), 0);
    cr_assert_eq(bfs_parquet_writer_add(writer, batch, &file.extent, &err), 0, "%s", err.text);
    cr_assert_eq(bfs_parquet_writer_finish(writer, &size_bytes, &err), 0);
    bfs_parquet_writer_free(writer);
    cr_assert_eq(bfs_parquet_reader_create(&file.reader, &err), 0);
    cr_assert_eq(bfs_parquet_reader_seek(file.reader, file.fd, &file.extent, &err), 0);
    return file;
}

void test_file_close(struct test_file *file)
{
    bfs_parquet_reader_free(file->reader);
    bfs_io_close(file->fd);
}

int test_file_read(struct test_file *file, struct bfs_batch *batch, struct bfs_err *err)
{
    batch->rows = 0;
    int rc = bfs_parquet_reader_seek(file->reader, file->fd, &file->extent, err);
    return rc < 0 ? rc : bfs_parquet_reader_read(file->reader, batch, err);
}

char *test_file_group(const struct test_file *file, struct bfs_parquet_directory *directory)
{
    struct bfs_err err;
    size_t pages_bytes = file->extent.size_bytes - file->extent.directory_bytes;
    char *bytes = malloc(file->extent.size_bytes);
    cr_assert_eq(bfs_io_read(file->fd, bytes, file->extent.size_bytes, file->extent.offset), 0);
    struct bfs_slice stored = { bytes + pages_bytes, file->extent.directory_bytes };
    *directory = (struct bfs_parquet_directory){ 0 };
    cr_assert_eq(bfs_parquet_directory_decode(stored, pages_bytes, directory, &err), 0);
    return bytes;
}

struct bfs_batch test_batch_of(struct bfs_schema *schema)
{
    struct bfs_batch batch;
    struct bfs_err err;
    cr_assert_eq(bfs_batch_init(&batch, schema, &err), 0);
    bfs_schema_release(schema);
    return batch;
}

struct bfs_batch test_column_of(struct bfs_type type)
{
    struct bfs_schema *schema = bfs_schema_create();
    struct bfs_field field = { .id = 1, .name = "value", .type = type };
    struct bfs_err err;
    cr_assert_eq(bfs_schema_add(schema, &field, &err), 0);
    return test_batch_of(schema);
}

void test_append(struct bfs_batch *batch, struct bfs_value value)
{
    struct bfs_err err;
    if (bfs_batch_append_row(batch, &value, &err) < 0)
        cr_assert_fail("%s", err.text);
}

struct bfs_batch test_rows(struct test_random *random, bool not_null, size_t rows, size_t distinct,
                           size_t longest_run)
{
    struct bfs_schema *schema = test_schema_of_every_type();
    for (size_t i = 0; i < schema->count; i++)
        schema->fields[i].not_null = not_null;
    struct bfs_batch pool = test_batch_of(bfs_schema_retain(schema));
    struct bfs_batch batch = test_batch_of(schema);
    test_random_rows(random, &pool, distinct);
    uint32_t *indices = calloc(rows, sizeof(*indices));
    for (size_t row = 0; row < rows;) {
        uint32_t index = (uint32_t)(rows == distinct ? row : test_random_below(random, distinct));
        for (size_t left = 1 + test_random_below(random, longest_run); left > 0 && row < rows;
             left--)
            indices[row++] = index;
    }
    struct bfs_err err;
    cr_assert_eq(bfs_batch_gather(&batch, &pool, indices, rows, &err), 0);
    free(indices);
    bfs_batch_free(&pool);
    return batch;
}
