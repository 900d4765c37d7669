#include "layout/row/order.h"

#include <criterion/criterion.h>

#include "tests/unit/support/random.h"

enum {
    ROWS = 200
};

/* Small natural numbers are sorted by counting, and anything else by comparing. */
Test(order, integers_are_sorted_and_ties_keep_their_numbers_rising)
{
    struct bfs_err err;
    struct test_random random = test_random_start("order");
    struct bfs_field field = { .id = 1, .name = "n", .type.kind = BFS_BIGINT };
    struct bfs_schema *schema = bfs_schema_create();
    struct bfs_order order = { 1, &(size_t){ 0 } };
    cr_assert_eq(bfs_schema_add(schema, &field, &err), 0);
    for (unsigned turn = 0; turn < 64; turn++) {
        bool has_nulls = turn & 1;
        bool has_negatives = turn & 2;
        bool is_reversed = turn & 4;
        uint64_t distinct = 1 + test_random_below(&random, ROWS + 50);
        struct bfs_batch batch;
        uint32_t rows[ROWS];
        cr_assert_eq(bfs_batch_init(&batch, schema, &err), 0);
        for (uint32_t i = 0; i < ROWS; i++) {
            struct bfs_value value = { .null = has_nulls && i % 50 == 7 };
            value.integer = (int64_t)test_random_below(&random, distinct) - has_negatives;
            cr_assert_eq(bfs_batch_append_row(&batch, &value, &err), 0);
            rows[i] = is_reversed ? ROWS - 1 - i : i;
        }
        bfs_order_sort(&order, &batch, rows, ROWS);
        for (size_t i = 1; i < ROWS; i++) {
            int result = bfs_order_compare(&order, &batch, rows[i - 1], &batch, rows[i]);
            cr_assert(result < 0 || (result == 0 && rows[i - 1] < rows[i]));
        }
        bfs_batch_free(&batch);
    }
    bfs_schema_release(schema);
}
