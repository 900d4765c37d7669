#include <xxhash.h>
#include <zstd.h>

#include "layout/base/io.h"
#include "layout/parquet/decoder.h"
#include "tests/unit/parquet/file.h"

static void flip(int fd, uint64_t offset, uint8_t bits)
{
    uint8_t byte = 0;
    int rc = bfs_io_read(fd, &byte, 1, offset);
    byte ^= bits;
    if (rc < 0 || bfs_io_write(fd, &byte, 1, offset) < 0)
        cr_assert_fail("cannot change a byte");
}

Test(damage, any_changed_byte_of_a_group_is_eio_and_any_other_is_harmless)
{
    struct test_random random = test_random_start("any_changed_byte");
    struct bfs_batch batch = test_rows(&random, false, 24, 4, 1);
    struct bfs_batch read = test_batch_of(bfs_schema_retain(batch.schema));
    struct test_file file = test_file_of(&batch);
    struct bfs_err err;
    uint64_t size_bytes;
    cr_assert_eq(bfs_io_size(file.fd, &size_bytes), 0);
    for (uint64_t at = 0; at < size_bytes; at++) {
        uint8_t bits = (uint8_t)(1 << test_random_below(&random, 8));
        flip(file.fd, at, bits);
        int rc = test_file_read(&file, &read, &err);
        if (at - file.extent.offset >= file.extent.size_bytes)
            test_assert_same_rows(&read, &batch);
        else if (rc != -EIO || read.rows > 0)
            cr_assert_fail("damage at byte %zu gave %d", (size_t)at, rc);
        flip(file.fd, at, bits);
    }
    test_file_close(&file);
    bfs_batch_free(&read);
    bfs_batch_free(&batch);
}

Test(damage, a_wrong_extent_or_a_short_file_is_eio)
{
    struct test_random random = test_random_start("a_wrong_extent");
    struct bfs_batch batch = test_rows(&random, false, 3, 3, 1);
    struct test_file file = test_file_of(&batch);
    struct bfs_parquet_extent right = file.extent;
    const struct bfs_parquet_extent wrong[] = {
        { 0 },
        { right.offset, right.size_bytes, 7 },
        { right.offset + 1, right.size_bytes, right.directory_bytes },
        { right.offset + 1, right.size_bytes - 1, right.directory_bytes },
        { right.offset, 1, right.directory_bytes },
        { UINT64_MAX, right.size_bytes, right.directory_bytes },
        { right.offset, UINT64_MAX, right.directory_bytes },
    };
    struct bfs_err err;
    for (size_t i = 0; i < BFS_COUNT(wrong); i++) {
        cr_assert_eq(bfs_parquet_reader_seek(file.reader, file.fd, &wrong[i], &err), -EIO);
        cr_assert_eq(bfs_parquet_reader_read(file.reader, &batch, &err), -EINVAL);
    }
    cr_assert_eq(bfs_io_truncate(file.fd, right.offset + right.size_bytes - 1), 0);
    cr_assert_eq(test_file_read(&file, &batch, &err), -EIO);
    test_file_close(&file);
    bfs_batch_free(&batch);
}

/* Changes one byte of the directory, mends its checksum, reads, and puts the directory back. */
static int read_forged(struct test_file *file, size_t at, uint8_t byte, struct bfs_batch *batch,
                       struct bfs_err *err)
{
    size_t size_bytes = file->extent.directory_bytes;
    uint64_t offset = file->extent.offset + file->extent.size_bytes - size_bytes;
    uint8_t original[4096];
    uint8_t forged[sizeof(original)];
    cr_assert(size_bytes <= sizeof(original) &&
              bfs_io_read(file->fd, original, size_bytes, offset) == 0);
    memcpy(forged, original, size_bytes);
    forged[at] = byte;
    uint64_t checksum = XXH3_64bits(forged, size_bytes - sizeof(checksum));
    memcpy(forged + size_bytes - sizeof(checksum), &checksum, sizeof(checksum));
    cr_assert_eq(bfs_io_write(file->fd, forged, size_bytes, offset), 0);
    int rc = test_file_read(file, batch, err);
    cr_assert_eq(bfs_io_write(file->fd, original, size_bytes, offset), 0);
    return rc;
}

Test(damage, a_directory_that_lies_under_a_good_checksum_is_safe_to_read)
{
    struct test_random random = test_random_start("a_directory_that_lies");
    struct bfs_batch batch = test_rows(&random, false, 40, 8, 1);
    struct test_file file = test_file_of(&batch);
    struct bfs_err err;
    cr_assert_eq(read_forged(&file, 4, 2, &batch, &err), -ENOTSUP);
    cr_assert_not_null(strstr(err.text, "version 2"));
    for (size_t at = 5; at < file.extent.directory_bytes; at++) {
        uint8_t byte = (uint8_t)(test_random_next(&random) >> (56 + at % 6));
        int rc = read_forged(&file, at, byte, &batch, &err);
        cr_assert(rc == 0 || rc == -EIO, "%s", err.text);
    }
    test_file_close(&file);
    bfs_batch_free(&batch);
}

/* Changes or cuts a chunk's data page beneath its compression and its checksum, and decodes it. */
static int decode_forged(struct test_random *random, struct bfs_parquet_decoder *decoder,
                         struct bfs_parquet_chunk chunk, const char *group,
                         struct bfs_column *column, size_t rows)
{
    static char encoded[1 << 16];
    static char pages[1 << 17];
    struct bfs_parquet_page *page = &chunk.data_page;
    size_t start = bfs_parquet_chunk_bytes(&chunk) - page->stored_bytes;
    memcpy(pages, group + chunk.offset, bfs_parquet_chunk_bytes(&chunk));
    if (ZSTD_isError(ZSTD_decompress(encoded, sizeof(encoded), pages + start, page->stored_bytes)))
        cr_assert_fail("a page is not zstd");
    size_t reach = test_random_below(random, 2) ? page->encoded_bytes : 40;
    encoded[test_random_below(random, reach)] = (char)test_random_next(random);
    if (test_random_below(random, 8) == 0)
        page->encoded_bytes = (uint32_t)test_random_below(random, page->encoded_bytes);
    page->stored_bytes = (uint32_t)ZSTD_compress(pages + start, sizeof(pages) - start, encoded,
                                                 page->encoded_bytes, 1);
    chunk.checksum = XXH3_64bits(pages, bfs_parquet_chunk_bytes(&chunk));
    struct bfs_err err;
    return bfs_parquet_decoder_run(decoder, &chunk, pages, column, 0, rows, &err);
}

Test(damage, a_page_that_lies_under_a_good_checksum_is_safe_to_read)
{
    struct test_random random = test_random_start("a_page_that_lies");
    size_t refused = 0;
    for (size_t round = 0; round < 4; round++) {
        struct bfs_batch batch = test_rows(&random, round % 2, 200, round < 2 ? 200 : 5, 1 + round);
        struct test_file file = test_file_of(&batch);
        struct bfs_parquet_directory directory;
        char *group = test_file_group(&file, &directory);
        for (size_t i = 0; i < 100 * directory.chunks.count; i++) {
            struct bfs_parquet_decoder *decoder = bfs_parquet_decoder_create(); /* no spare room */
            int rc = decode_forged(&random, decoder, directory.chunks.items[i / 100], group,
                                   &batch.columns[i / 100], batch.rows);
            if (rc != 0 && rc != -EIO)
                cr_assert_fail("a forged page gave %d", rc);
            refused += rc < 0;
            bfs_parquet_decoder_free(decoder);
        }
        free(group);
        free(directory.chunks.items);
        test_file_close(&file);
        bfs_batch_free(&batch);
    }
    cr_assert_gt(refused, 1000);
}
