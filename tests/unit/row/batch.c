#include <criterion/criterion.h>

#include "layout/base/array.h"
#include "layout/row/packed.h"
#include "tests/unit/support/random.h"

enum {
    ROWS = 60
};

static struct test_random generator;
static struct bfs_batch source;
static struct bfs_batch actual;
static struct bfs_batch expected;
static struct bfs_buffer packed;
static struct bfs_err err;

static void set_up(void)
{
    struct bfs_schema *schema = test_schema_of_every_type();
    cr_assert_eq(bfs_batch_init(&source, schema, &err), 0);
    cr_assert_eq(bfs_batch_init(&actual, schema, &err), 0);
    cr_assert_eq(bfs_batch_init(&expected, schema, &err), 0);
    bfs_schema_release(schema);
    generator = test_random_start("batch");
    test_random_rows(&generator, &source, ROWS);
}

static void tear_down(void)
{
    bfs_batch_free(&source);
    bfs_batch_free(&actual);
    bfs_batch_free(&expected);
    bfs_buffer_free(&packed);
}

TestSuite(batch, .init = set_up, .fini = tear_down);

/* The model: one value at a time. */
static void expect_rows(const uint32_t *indices, size_t count)
{
    for (size_t i = 0; i < count; i++, expected.rows++) {
        bool stored = bfs_batch_reserve(&expected, 1, &err) == 0;
        for (size_t j = 0; stored && j < source.schema->count; j++) {
            struct bfs_value value = bfs_column_get(&source.columns[j], indices[i]);
            stored = bfs_column_set(&expected.columns[j], expected.rows, &value);
        }
        cr_assert(stored);
    }
}

static void shuffle(uint32_t indices[ROWS])
{
    for (uint32_t i = 0; i < ROWS; i++) {
        size_t other = test_random_below(&generator, i + 1);
        indices[i] = indices[other];
        indices[other] = i;
    }
}

Test(batch, gather_appends_the_named_rows_in_order)
{
    const uint32_t indices[] = { 59, 0, 7, 7, 31 };
    for (size_t count = 0; count <= 5; count++) {
        cr_assert_eq(bfs_batch_gather(&actual, &source, indices, count, &err), 0);
        expect_rows(indices, count);
    }
    test_assert_same_rows(&actual, &expected);
}

Test(batch, keep_leaves_only_the_named_rows)
{
    while (source.rows > 0) {
        uint32_t indices[ROWS];
        size_t count = 0;
        for (uint32_t row = 0; row < source.rows; row++) {
            if (test_random_below(&generator, 5) > 0)
                indices[count++] = row;
        }
        expected.rows = 0;
        expect_rows(indices, count);
        bfs_batch_keep(&source, indices, count);
        test_assert_same_rows(&source, &expected);
    }
}

Test(batch, any_range_of_packed_rows_reads_back)
{
    uint32_t indices[ROWS] = { 0 };
    size_t rows;
    shuffle(indices);
    bfs_packed_encode(&source, indices, ROWS, &packed);
    cr_assert_eq(bfs_packed_check(bfs_buffer_slice(&packed), &rows, &err), 0);
    cr_assert_eq(rows, ROWS);
    for (size_t first = 0; first <= ROWS; first++) {
        size_t count = test_random_below(&generator, ROWS - first + 1);
        cr_assert_eq(bfs_packed_read(bfs_buffer_slice(&packed), first, count, &actual, &err), 0);
        expect_rows(indices + first, count);
    }
    test_assert_same_rows(&actual, &expected);
}

/* Leaves `source` with rows that differ from one row by at most `spread`, or are one of a few. */
static void make_rows_alike(uint64_t spread)
{
    uint32_t indices[ROWS];
    for (size_t row = 0; row < ROWS; row++)
        indices[row] = (uint32_t)test_random_below(&generator, BFS_MIN(spread, 3) + 1);
    expected.rows = source.rows = 0;
    test_random_rows(&generator, &source, 4);
    expect_rows(indices, ROWS);
    source.rows = 0;
    cr_assert_eq(bfs_batch_append(&source, &expected, &err), 0);
    for (size_t i = 0; i < source.schema->count; i++) {
        struct bfs_column *column = &source.columns[i];
        for (size_t row = 1; column->storage == BFS_STORAGE_INTEGER && row < ROWS; row++) {
            uint64_t step = test_random_below(&generator, 2) == 0 ? spread : -spread;
            bfs_column_set_integer(column, row, (int64_t)((uint64_t)column->integers[0] + step));
        }
    }
    expected.rows = actual.rows = packed.size = 0;
}

Test(batch, rows_that_are_alike_pack_smaller_and_read_back)
{
    const uint64_t spreads[] = { 0, 1, 127, 128, 32767, 32768, INT32_MAX, UINT64_C(1) << 31 };
    uint32_t indices[ROWS];
    for (uint32_t row = 0; row < ROWS; row++)
        indices[row] = row;
    for (size_t round = 0; round < 10 * BFS_COUNT(spreads); round++) {
        size_t rows;
        size_t first = test_random_below(&generator, ROWS);
        make_rows_alike(spreads[round % BFS_COUNT(spreads)]);
        bfs_packed_encode(&source, indices, ROWS, &packed);
        struct bfs_slice bytes = bfs_buffer_slice(&packed);
        cr_assert_eq(bfs_packed_check(bytes, &rows, &err), 0);
        cr_assert_eq(bfs_packed_read(bytes, first, ROWS - first, &actual, &err), 0);
        expect_rows(indices + first, ROWS - first);
        test_assert_same_rows(&actual, &expected);
        cr_assert_eq(bfs_packed_size_bytes(bytes, first, ROWS - first),
                     bfs_batch_size_bytes(&actual));
        cr_assert_lt(packed.size, bfs_batch_size_bytes(&source));
    }
}

Test(batch, damaged_packed_rows_are_refused_or_safe_to_read)
{
    bfs_packed_encode(&source, (const uint32_t[]){ 3, 1, 4 }, 3, &packed);
    char *copy = malloc(packed.size); /* with no spare room to hide a stray read */
    for (size_t at = 0; at < packed.size; at++) {
        size_t rows;
        cr_assert_eq(bfs_packed_check((struct bfs_slice){ packed.data, at }, &rows, &err), -EIO);
        memcpy(copy, packed.data, packed.size);
        copy[at] ^= (char)(1 << test_random_below(&generator, 8));
        struct bfs_slice damaged = { copy, packed.size };
        int rc = bfs_packed_check(damaged, &rows, &err);
        if (rc == 0)
            rc = bfs_packed_read(damaged, 0, rows, &actual, &err);
        cr_assert(rc == 0 || rc == -EIO);
    }
    free(copy);
}
