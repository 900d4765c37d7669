/* Keys are told apart by their values, however alike their hashes are. */
#include "fs/sql/query/key_table.h"

#include <criterion/criterion.h>

#include "tests/unit/support/random.h"

enum {
    ROWS = 700
};

static struct bfs_err error;

static bool are_same_rows(const struct bfs_batch *batch, size_t left, size_t right)
{
    for (size_t i = 0; i < batch->schema->count; i++) {
        struct bfs_value one = bfs_column_get(&batch->columns[i], left);
        struct bfs_value other = bfs_column_get(&batch->columns[i], right);
        if (bfs_value_compare(batch->columns[i].storage, &one, &other) != 0)
            return false;
    }
    return true;
}

/* The slow way. Returns how many keys the first half of the rows have. */
static uint32_t number_rows(const struct bfs_batch *batch, uint32_t *numbers)
{
    uint32_t keys = 0;
    uint32_t keys_of_half = 0;
    for (size_t row = 0; row < ROWS; row++) {
        size_t first = 0;
        while (!are_same_rows(batch, first, row))
            first++;
        numbers[row] = first == row ? keys++ : numbers[first];
        keys_of_half = row < ROWS / 2 ? keys : keys_of_half;
    }
    return keys_of_half;
}

static void check(const struct bfs_batch *batch, uint64_t hash_mask)
{
    uint32_t expected[ROWS] = { 0 };
    uint32_t keys_of_half = number_rows(batch, expected);
    bfs_hash_list hashes = { 0 };
    bfs_number_list rows = { 0 };
    bfs_number_list numbers = { 0 };
    struct bfs_key_table table;
    cr_assert_eq(bfs_key_hash(batch, NULL, batch->schema->count, &hashes, &error), 0);
    for (size_t row = 0; row < ROWS; row++)
        hashes.items[row] &= hash_mask;
    cr_assert_eq(bfs_number_list_count_up(&rows, 0, ROWS, &error), 0);
    cr_assert_eq(bfs_key_table_init(&table, batch->schema, &error), 0);

    struct bfs_key_rows keys = { batch->columns, hashes.items, rows.items, ROWS / 2 };
    cr_assert_eq(bfs_key_table_add(&table, &keys, &numbers, &error), 0);
    keys.count = ROWS;
    cr_assert_eq(bfs_key_table_find(&table, &keys, &numbers, &error), 0);
    bool agrees = true;
    for (size_t row = 0; row < ROWS; row++)
        agrees &= numbers.items[row] == (expected[row] < keys_of_half ? expected[row] : BFS_NO_KEY);
    cr_assert(agrees);
    cr_assert_eq(bfs_key_table_add(&table, &keys, &numbers, &error), 0);
    cr_assert_arr_eq(numbers.items, expected, sizeof(expected));

    bfs_key_table_free(&table);
    free(hashes.items);
    free(rows.items);
    free(numbers.items);
}

Test(key_table, keys_of_one_or_two_columns_are_numbered_in_the_order_of_their_coming)
{
    struct test_random random = test_random_start("key_table");
    struct bfs_schema *every = test_schema_of_every_type();
    for (size_t i = 0; i < 2 * every->count; i++) {
        struct bfs_schema *schema = bfs_schema_create();
        cr_assert_eq(bfs_schema_add(schema, &every->fields[i / 2], &error), 0);
        if (i % 2 == 1 && i > 1)
            cr_assert_eq(bfs_schema_add(schema, &every->fields[0], &error), 0);
        struct bfs_batch batch;
        cr_assert_eq(bfs_batch_init(&batch, schema, &error), 0);
        test_random_rows(&random, &batch, ROWS);
        check(&batch, UINT64_MAX);
        check(&batch, i % 4 < 2 ? 0 : 15);
        bfs_batch_free(&batch);
        bfs_schema_release(schema);
    }
    bfs_schema_release(every);
}
