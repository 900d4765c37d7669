#include "layout/base/map.h"

#include <criterion/criterion.h>

#include "layout/base/array.h"
#include "tests/unit/support/random.h"

Test(map, agrees_with_an_array_through_puts_and_removals)
{
    struct test_random random = test_random_start("map");
    struct bfs_map map = { 0 };
    uint32_t keys[300];
    void *model[BFS_COUNT(keys)] = { 0 };
    char values[16];
    size_t count = 0;
    for (uint32_t i = 0; i < BFS_COUNT(keys); i++)
        keys[i] = i;
    for (int step = 0; step < 50000; step++) {
        size_t index = test_random_below(&random, BFS_COUNT(keys));
        struct bfs_slice key = { (const char *)&keys[index], index == 0 ? 0 : sizeof(*keys) };
        void *value = test_random_below(&random, 2) ? &values[step % sizeof(values)] : NULL;
        bool agrees = bfs_map_get(&map, key) == model[index];
        agrees &= value ? bfs_map_put(&map, key, value) : bfs_map_remove(&map, key) == model[index];
        count += (value != NULL) - (model[index] != NULL);
        model[index] = value;
        if (!agrees || map.count != count)
            cr_assert_fail("the map and its model part at step %d", step);
    }
    bfs_map_free(&map);
    cr_assert_null(bfs_map_get(&map, bfs_slice_of("")));
}
