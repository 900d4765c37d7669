#include "layout/route/partition.h"

#include <criterion/criterion.h>

#include "tests/unit/support/random.h"

static struct bfs_err error;

static void check_name(const char *value, const char *expected)
{
    struct bfs_field field = { .name = "p", .type.kind = BFS_STRING };
    struct bfs_value cell = { .null = value == NULL, .bytes = bfs_slice_of(value ? value : "") };
    struct bfs_buffer name = { 0 };
    cr_assert_eq(bfs_partition_name_part(&field, &cell, &name, &error), 0);
    cr_assert_str_eq(bfs_buffer_terminate(&name), expected);
    bfs_buffer_free(&name);
}

Test(partition, names_follow_hive_and_keep_the_nulls_apart)
{
    check_name("in/out", "p=in%2Fout");
    check_name("in%2Fout", "p=in%252Fout");
    check_name("x=y:\n", "p=x%3Dy%3A%0A");
    check_name("Köln 東", "p=Köln 東");
    check_name("..", "p=..");
    check_name(NULL, "p=__HIVE_DEFAULT_PARTITION__");
    check_name("", "p=");
    check_name("NULL", "p=%4EULL");
    check_name("__HIVE_DEFAULT_PARTITION__", "p=%5F_HIVE_DEFAULT_PARTITION__");
}

Test(partition, every_name_parses_back_and_no_other_spelling_does)
{
    struct test_random random = test_random_start("partition");
    struct bfs_schema *schema = test_schema_of_every_type();
    struct bfs_batch rows;
    struct bfs_batch keys;
    struct bfs_buffer name = { 0 };
    cr_assert(bfs_batch_init(&rows, schema, &error) == 0);
    cr_assert(bfs_batch_init(&keys, schema, &error) == 0);
    test_random_rows(&random, &rows, 300);
    for (size_t column = 0; schema->fields[column].type.kind != BFS_JSON; column++) {
        struct bfs_partitioning by = { .count = 1, .keys = { { .column = column } } };
        for (size_t row = 0; row < rows.rows; row++) {
            bfs_buffer_clear(&name);
            cr_assert_eq(
                bfs_partition_name(&by, &rows, row, (struct bfs_arrival){ 0 }, &name, &error), 0);
            cr_assert_eq(bfs_partition_parse(&by, bfs_buffer_slice(&name), &keys, &error), 1, "%s",
                         error.text);
            struct bfs_value given = bfs_column_get(&rows.columns[column], row);
            struct bfs_value read = bfs_column_get(&keys.columns[column], 0);
            cr_assert_eq(bfs_value_compare(keys.columns[column].storage, &given, &read), 0);
        }
    }
    struct bfs_partitioning by_int = { .count = 1, .keys = { { .column = 3 } } };
    cr_assert_eq(bfs_partition_parse(&by_int, bfs_slice_of("c3=007"), &keys, &error), -EINVAL);
    cr_assert_not_null(strstr(error.text, "write c3=7"));
    bfs_buffer_free(&name);
    bfs_batch_free(&rows);
    bfs_batch_free(&keys);
    bfs_schema_release(schema);
}
