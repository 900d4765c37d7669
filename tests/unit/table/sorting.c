/* sort_keys, and the sorter beneath it. */
#include "fs/table/write/loads.h"
#include "tests/unit/table/fixture.h"

TestSuite(sorting, .init = fixture_start, .fini = fixture_finish);

Test(sorting, a_write_is_sorted_by_its_keys_and_then_by_rising_cardinality)
{
    fixture_create("");
    OK(fixture_write("a,9,z\na,8,z\n"));
    OK(fixture_set("sort_keys", "dt"));
    OK(fixture_write("a,1,y\na,3,x\na,2,x\na,0,y\n"));
    OK(fixture_set("sort_keys", "id"));
    OK(fixture_write("a,5,x\na,,y\na,4,y\n"));
    cr_assert_str_eq(fixture_rows(), "a,9,z\na,8,z\n"
                                     "a,2,x\na,3,x\na,0,y\na,1,y\n"
                                     "a,,y\na,4,y\na,5,x\n");
}

Test(sorting, a_load_many_times_the_memory_is_sorted_as_a_whole)
{
    enum {
        ROWS = 45000,
        STRIDE = 7919
    }; /* coprime, so each id comes once */
    struct bfs_load_info info;
    struct bfs_load_outcome outcome;
    struct bfs_buffer rows = { 0 };
    fixture_close();
    fixture.options.memory_bytes = BFS_MIN_MEMORY_BYTES;
    OK(fixture_open());
    fixture_create("sort_keys=id");
    OK(bfs_upload_create(fixture.table, ".a", &error));
    for (int64_t i = 0; i < ROWS; i++) {
        bfs_buffer_printf(&rows, "a,%d,n%01000d\n", (int)(i * STRIDE % ROWS), 0);
        if (i % 100 < 99)
            continue;
        OK(bfs_upload_find(fixture.table, ".a", &info, &error));
        OK(bfs_upload_write(fixture.table, info.id, info.size_bytes, bfs_buffer_slice(&rows),
                            &error));
        rows.size = 0;
    }
    bfs_buffer_free(&rows);
    OK(bfs_upload_commit(fixture.table, ".a", "name", false, &outcome, &error));
    cr_assert_eq(strtoull(fixture_shell("ls data | wc -l"), NULL, 10), fixture_status("files"));

    struct bfs_slice text = bfs_slice_of(fixture_rows());
    long id = 0;
    for (struct bfs_slice line; bfs_slice_split(&text, '\n', &line); id++) {
        if (strtol(line.data + strlen("a,"), NULL, 10) != id)
            cr_assert_fail("row %ld is out of order", id);
    }
    cr_assert_eq(id, ROWS);
}
