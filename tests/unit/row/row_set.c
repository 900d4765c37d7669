/* Sets of rows, against an array of flags. */
#include "layout/row/row_set.h"

#include <criterion/criterion.h>

#include "tests/unit/support/random.h"

enum {
    SPAN = 12000
};

static void check_set(const struct bfs_row_set *set, const bool *flags)
{
    static uint32_t listed[SPAN];
    size_t count = 0;
    bool agrees = true;
    bfs_row_set_list(set, listed);
    for (uint32_t row = 0; row + 1 < SPAN; row++) {
        agrees &= bfs_row_set_has(set, row) == flags[row];
        agrees &= bfs_row_set_has_between(set, row, row + 1) == (flags[row] || flags[row + 1]);
        agrees &= !flags[row] || listed[count++] == row;
    }
    cr_assert(agrees);
    cr_assert_eq(bfs_row_set_count(set), count);
}

Test(row_set, a_set_that_grows_a_few_rows_at_a_time_leaves_the_earlier_sets_as_they_were)
{
    static bool flags[SPAN];
    static bool earlier_flags[SPAN];
    struct test_random random = test_random_start("row_set");
    struct bfs_row_set *set = NULL;
    struct bfs_row_set *earlier = NULL;
    struct bfs_err err;
    for (int step = 1; step <= 4000; step++) {
        uint32_t rows[3];
        size_t count = 1 + test_random_below(&random, 3);
        bool adds = test_random_below(&random, 100) > 0;
        for (size_t i = 0; i < count; i++)
            flags[rows[i] = (uint32_t)test_random_below(&random, SPAN - 1)] = adds;
        struct bfs_row_set *before = set;
        cr_assert_eq(
            (adds ? bfs_row_set_with : bfs_row_set_without)(before, rows, count, &set, &err), 0);
        bfs_row_set_release(before);
        if (step % 400 != 0)
            continue;
        struct bfs_buffer encoded = { 0 };
        struct bfs_row_set *decoded;
        bfs_row_set_encode(set, &encoded);
        cr_assert_eq(bfs_row_set_decode(bfs_buffer_slice(&encoded), &decoded, &err), 0);
        check_set(set, flags);
        check_set(decoded, flags);
        check_set(earlier, earlier_flags);
        bfs_buffer_free(&encoded);
        bfs_row_set_release(decoded);
        bfs_row_set_release(earlier);
        earlier = bfs_row_set_retain(set);
        memcpy(earlier_flags, flags, sizeof(flags));
    }
    bfs_row_set_release(earlier);
    bfs_row_set_release(set);
}
