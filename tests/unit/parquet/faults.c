#include "layout/base/io.h"
#include "tests/unit/parquet/file.h"

static int calls_until_fault;

static int fail_once(enum bfs_io_call call, int fd)
{
    (void)fd;
    if (calls_until_fault-- != 0)
        return 0;
    return call == BFS_IO_WRITE ? -ENOSPC : -EIO;
}

static int write_three_groups(const struct bfs_batch *batch, struct bfs_err *err)
{
    int fd = test_empty_file();
    struct bfs_parquet_writer *writer;
    struct bfs_parquet_extent extent;
    uint64_t size_bytes;
    int rc = bfs_parquet_writer_create(fd, batch->schema, &writer, err);
    for (int i = 0; rc == 0 && i < 3; i++)
        rc = bfs_parquet_writer_add(writer, batch, &extent, err);
    if (rc == 0)
        rc = bfs_parquet_writer_finish(writer, &size_bytes, err);
    struct bfs_err later;
    cr_assert_eq(bfs_parquet_writer_add(writer, batch, &extent, &later), -EINVAL);
    cr_assert_eq(bfs_parquet_writer_finish(writer, &size_bytes, &later), -EINVAL);
    bfs_parquet_writer_free(writer);
    bfs_io_close(fd);
    return rc;
}

Test(faults, every_failed_write_is_reported_and_ends_the_file)
{
    struct test_random random = test_random_start("every_failed_write");
    struct bfs_batch batch = test_rows(&random, false, 3000, 3000, 1);
    struct bfs_err err;
    bfs_io_set_fault(fail_once);
    int failures = 0;
    for (int rc; calls_until_fault = failures, (rc = write_three_groups(&batch, &err)) < 0;
         failures++) {
        cr_assert_eq(rc, -ENOSPC);
        cr_assert_not_null(strstr(err.text, strerror(ENOSPC)));
    }
    cr_assert_geq(calls_until_fault, 0, "a fault went unreported");
    cr_assert_gt(failures, 2);
    bfs_batch_free(&batch);
}

Test(faults, every_failed_read_adds_no_rows_and_can_be_retried)
{
    struct test_random random = test_random_start("every_failed_read");
    struct bfs_batch batch = test_rows(&random, false, 1000, 1000, 1);
    struct bfs_batch read = test_batch_of(bfs_schema_retain(batch.schema));
    struct test_file file = test_file_of(&batch);
    struct bfs_err err;
    bfs_io_set_fault(fail_once);
    for (size_t call = 0; call <= batch.schema->count; call++) {
        calls_until_fault = (int)call;
        cr_assert_eq(test_file_read(&file, &read, &err), -EIO);
        cr_assert_eq(read.rows, 0);
        cr_assert_eq(test_file_read(&file, &read, &err), 0);
        test_assert_same_rows(&read, &batch);
    }
    test_file_close(&file);
    bfs_batch_free(&read);
    bfs_batch_free(&batch);
}

Test(faults, rows_that_do_not_fit_the_file_are_refused_and_leave_it_usable)
{
    struct bfs_batch batch = test_column_of((struct bfs_type){ .kind = BFS_INT });
    struct bfs_batch other = test_column_of((struct bfs_type){ .kind = BFS_DATE });
    batch.schema->fields[0].not_null = true;
    struct bfs_parquet_writer *writer;
    struct bfs_parquet_extent extent;
    struct bfs_err err;
    int fd = test_empty_file();
    cr_assert_eq(bfs_parquet_writer_create(fd, batch.schema, &writer, &err), 0);
    cr_assert_eq(bfs_parquet_writer_add(writer, &batch, &extent, &err), -EINVAL);
    test_append(&other, (struct bfs_value){ .integer = 1 });
    cr_assert_eq(bfs_parquet_writer_add(writer, &other, &extent, &err), -EINVAL);
    test_append(&batch, (struct bfs_value){ .null = true });
    cr_assert_eq(bfs_parquet_writer_add(writer, &batch, &extent, &err), -EINVAL);
    cr_assert_not_null(strstr(err.text, "NOT NULL"));
    bfs_column_set_integer(&batch.columns[0], 0, 1);
    cr_assert_eq(bfs_parquet_writer_add(writer, &batch, &extent, &err), 0);
    bfs_parquet_writer_free(writer);
    bfs_batch_free(&other);
    bfs_batch_free(&batch);
    bfs_io_close(fd);
}
