#include "layout/base/io.h"
#include "layout/parquet/delta.h"
#include "layout/parquet/hybrid.h"
#include "tests/unit/parquet/file.h"

/* Frees batch, and returns a bit for each encoding that was used. */
static unsigned round_trip(struct bfs_batch batch)
{
    struct bfs_err err;
    struct test_file file = test_file_of(&batch);
    struct bfs_batch read = test_batch_of(bfs_schema_retain(batch.schema));
    cr_assert_eq(test_file_read(&file, &read, &err), 0, "%s", err.text);
    test_assert_same_rows(&read, &batch);

    struct bfs_parquet_directory directory;
    free(test_file_group(&file, &directory));
    unsigned encodings = 0;
    for (size_t i = 0; i < directory.chunks.count; i++)
        encodings |= 1U << directory.chunks.items[i].encoding;
    free(directory.chunks.items);
    test_file_close(&file);
    bfs_batch_free(&read);
    bfs_batch_free(&batch);
    return encodings;
}

Test(round_trip, every_type_survives_every_encoding)
{
    static const size_t counts[] = { 1, 2, 8, 15, 16, 17, 33, 128, 129, 130, 505, 1025, 5000 };
    struct test_random random = test_random_start("every_type_survives_every_encoding");
    unsigned encodings = 0;
    for (size_t i = 0; i < 2 * BFS_COUNT(counts); i++) {
        size_t rows = counts[i / 2];
        encodings |= round_trip(test_rows(&random, i % 2, rows, rows, 1));
        encodings |= round_trip(test_rows(&random, i % 2, rows, 1, 1));
        encodings |= round_trip(test_rows(&random, i % 2, rows, 5, 40));
        encodings |= round_trip(test_rows(&random, i % 2, rows, 600, 2));
    }
    cr_assert_eq(encodings, 1U << BFS_PARQUET_PLAIN | 1U << BFS_PARQUET_DELTA |
                                1U << BFS_PARQUET_DELTA_LENGTH | 1U << BFS_PARQUET_DICTIONARY);
}

Test(round_trip, differences_of_every_width_survive)
{
    struct test_random random = test_random_start("differences_of_every_width_survive");
    for (unsigned shift = 0; shift < 64; shift++) {
        struct bfs_batch batch = test_column_of((struct bfs_type){ .kind = BFS_BIGINT });
        uint64_t value = 0;
        for (size_t row = 0; row < 300; row++) {
            value += test_random_next(&random) >> shift;
            test_append(&batch, (struct bfs_value){ .integer = (int64_t)value });
        }
        cr_assert_eq(round_trip(batch), 1U << BFS_PARQUET_DELTA);
    }
}

Test(round_trip, indices_of_every_width_survive)
{
    struct test_random random = test_random_start("indices_of_every_width_survive");
    for (unsigned width_bits = 1; width_bits <= 16; width_bits++) {
        uint16_t written[203];
        uint16_t read[BFS_COUNT(written)];
        struct bfs_buffer page = { 0 };
        for (size_t i = 0; i < BFS_COUNT(written); i++)
            written[i] = (uint16_t)test_random_below(&random, 1U << width_bits);
        bfs_hybrid_encode(written, BFS_COUNT(written), width_bits, &page);
        struct bfs_cursor cursor = bfs_cursor_over(bfs_buffer_slice(&page));
        bfs_hybrid_decode(&cursor, width_bits, 1U << width_bits, read, BFS_COUNT(read));
        cr_assert(!cursor.failed && cursor.left == 0);
        cr_assert_arr_eq(read, written, sizeof(read), "%u bits", width_bits);
        bfs_buffer_free(&page);
    }
}

Test(round_trip, a_dictionary_keeps_strings_of_every_length)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    for (size_t longest = 1; longest < 40; longest++) {
        struct bfs_batch batch = test_column_of((struct bfs_type){ .kind = BFS_STRING });
        for (size_t row = 0; row < 101; row++) {
            struct bfs_slice text = { letters + row % 3, longest * (row % 3) / 2 };
            test_append(&batch, (struct bfs_value){ .bytes = text });
        }
        cr_assert_eq(round_trip(batch), 1U << BFS_PARQUET_DICTIONARY);
    }
}

Test(round_trip, a_dictionary_that_fills_up_late_is_given_up)
{
    struct bfs_batch batch = test_column_of((struct bfs_type){ .kind = BFS_DOUBLE });
    for (int row = 0; row < 30000; row++)
        test_append(&batch, (struct bfs_value){ .real = row < 20000 ? row % 7 : row });
    cr_assert_eq(round_trip(batch), 1U << BFS_PARQUET_PLAIN);
}

Test(round_trip, strings_that_only_join_into_a_repeat_are_not_constant)
{
    struct bfs_batch batch = test_column_of((struct bfs_type){ .kind = BFS_STRING });
    for (size_t row = 0; row < 30; row++)
        test_append(&batch, (struct bfs_value){ .bytes = { "aaa", 1 + (row + 1) % 3 } });
    cr_assert_eq(round_trip(batch), 1U << BFS_PARQUET_DICTIONARY);
}

Test(round_trip, a_constant_column_is_nearly_free)
{
    struct bfs_batch batch = test_column_of((struct bfs_type){ .kind = BFS_STRING });
    for (size_t row = 0; row < 30000; row++)
        test_append(&batch, (struct bfs_value){ .bytes = bfs_slice_of("2026-01-01") });
    struct test_file file = test_file_of(&batch);
    cr_assert_lt(file.extent.size_bytes - file.extent.directory_bytes, 100);
    test_file_close(&file);
    round_trip(batch);
}

Test(round_trip, groups_that_share_a_file_append_to_one_batch)
{
    struct test_random random = test_random_start("groups_that_share_a_file_append_to_one_batch");
    struct bfs_batch all = test_rows(&random, false, 4000, 4000, 1);
    struct bfs_batch part = test_batch_of(bfs_schema_retain(all.schema));
    struct bfs_parquet_extent extents[1001];
    struct bfs_parquet_writer *writer;
    struct bfs_parquet_reader *reader;
    struct bfs_err err;
    int fd = test_empty_file();
    int rc = bfs_parquet_writer_create(fd, all.schema, &writer, &err);
    for (uint32_t row = 0, group = 0; rc == 0 && row < all.rows; row++) {
        rc = bfs_batch_gather(&part, &all, &row, 1, &err);
        if (rc == 0 && (row < 500 || row >= 3499)) {
            rc = bfs_parquet_writer_add(writer, &part, &extents[group++], &err);
            part.rows = 0;
        }
    }
    cr_assert_eq(rc, 0, "%s", err.text);
    uint64_t told_bytes;
    uint64_t size_bytes;
    cr_assert_eq(bfs_parquet_writer_finish(writer, &told_bytes, &err), 0);
    cr_assert_eq(bfs_io_size(fd, &size_bytes), 0);
    cr_assert_eq(told_bytes, size_bytes);

    cr_assert_eq(bfs_parquet_reader_create(&reader, &err), 0);
    for (size_t i = 0; i < BFS_COUNT(extents); i++) {
        cr_assert_eq(bfs_parquet_reader_seek(reader, fd, &extents[i], &err), 0);
        cr_assert_eq(bfs_parquet_reader_read(reader, &part, &err), 0);
    }
    test_assert_same_rows(&part, &all);
    bfs_parquet_reader_free(reader);
    bfs_parquet_writer_free(writer);
    bfs_batch_free(&part);
    bfs_batch_free(&all);
    bfs_io_close(fd);
}

Test(round_trip, columns_match_by_field_id_and_may_widen)
{
    struct bfs_err err;
    struct bfs_batch batch = test_column_of((struct bfs_type){ .kind = BFS_INT });
    test_append(&batch, (struct bfs_value){ .integer = -7 });
    struct test_file file = test_file_of(&batch);
    struct bfs_schema *schema = bfs_schema_create();
    struct bfs_field added = { .id = 2, .name = "value", .type.kind = BFS_STRING };
    struct bfs_field renamed = { .id = 1, .name = "renamed", .type.kind = BFS_BIGINT };
    cr_assert_eq(bfs_schema_add(schema, &added, &err), 0);
    cr_assert_eq(bfs_schema_add(schema, &renamed, &err), 0);
    struct bfs_batch wider = test_batch_of(schema);
    cr_assert_eq(test_file_read(&file, &wider, &err), 0);
    cr_assert(wider.columns[0].nulls[0]);
    cr_assert_eq(wider.columns[1].integers[0], -7);

    struct bfs_batch unrelated = test_column_of((struct bfs_type){ .kind = BFS_DATE });
    cr_assert_eq(test_file_read(&file, &unrelated, &err), -EIO);
    cr_assert_not_null(strstr(err.text, "stored as INT"));
    bfs_batch_free(&unrelated);
    bfs_batch_free(&wider);
    bfs_batch_free(&batch);
    test_file_close(&file);
}

static void assert_bytes(struct bfs_buffer *actual, const char *expected, size_t size_bytes)
{
    cr_assert_eq(actual->size, size_bytes);
    cr_assert_arr_eq(actual->data, expected, size_bytes);
    bfs_buffer_free(actual);
}

Test(round_trip, bits_lie_in_the_order_that_parquet_specifies)
{
    struct bfs_buffer out = { 0 };
    bfs_hybrid_encode((const uint16_t[]){ 0, 1, 2, 3, 4, 5, 6, 7 }, 8, 3, &out);
    assert_bytes(&out, "\x03\x88\xC6\xFA", 4);
    bfs_parquet_delta_encode((const int64_t[]){ 7, 5, 3, 1, 2, 3, 4, 5 }, 8, 8, &out);
    assert_bytes(&out, "\x80\x01\x04\x08\x0E\x03\x02\0\0\0\xC0\x3F\0\0\0\0\0\0", 18);
}
