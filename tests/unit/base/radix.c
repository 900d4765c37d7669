#include "layout/base/radix.h"

#include <criterion/criterion.h>

#include "layout/base/array.h"
#include "tests/unit/support/random.h"

Test(radix, sorts_stably_whichever_bits_differ)
{
    struct test_random random = test_random_start("radix");
    struct bfs_radix_item ranked[200];
    uint64_t ranks[BFS_COUNT(ranked)];
    for (int round = 0; round < 500; round++) {
        size_t count = test_random_below(&random, BFS_COUNT(ranked));
        uint64_t shared = test_random_next(&random);
        uint64_t mask = UINT64_MAX;
        for (int i = 0; i < round % 7; i++)
            mask &= test_random_next(&random);
        for (size_t i = 0; i < count; i++) {
            ranks[i] = shared ^ (test_random_next(&random) & mask);
            ranked[i] = (struct bfs_radix_item){ ranks[i], i };
        }
        cr_assert(bfs_radix_sort(ranked, count));
        bool is_right = count == 0 || ranks[ranked[0].item] == ranked[0].rank;
        for (const struct bfs_radix_item *at = ranked + 1; at < ranked + count; at++)
            is_right &= ranks[at->item] == at->rank &&
                        (at[-1].rank == at->rank ? at[-1].item < at->item : at[-1].rank < at->rank);
        cr_assert(is_right, "round %d", round);
    }
}
