#include <criterion/criterion.h>

#include "layout/base/buffer.h"
#include "layout/base/cursor.h"

Test(cursor, reads_what_a_buffer_wrote_and_fails_on_any_less)
{
    struct bfs_buffer buffer = { 0 };
    bfs_buffer_put_u32(&buffer, 0x04030201);
    bfs_buffer_put_varint(&buffer, 300);
    bfs_buffer_put_varint(&buffer, UINT64_MAX);
    bfs_buffer_put_sized(&buffer, bfs_slice_of("ash"));
    bfs_buffer_put_u64(&buffer, 7);
    cr_assert_arr_eq(buffer.data, "\x01\x02\x03\x04\xac\x02", 6);
    for (size_t size = 0; size <= buffer.size; size++) {
        struct bfs_cursor cursor = bfs_cursor_over((struct bfs_slice){ buffer.data, size });
        bool same = bfs_cursor_u32(&cursor) == 0x04030201;
        same &= bfs_cursor_varint(&cursor) == 300;
        same &= bfs_cursor_varint(&cursor) == UINT64_MAX;
        same &= bfs_slice_is_word(bfs_cursor_sized(&cursor), "ash");
        same &= bfs_cursor_u64(&cursor) == 7;
        cr_assert_eq(same, size == buffer.size);
        cr_assert_eq(cursor.failed, size < buffer.size);
    }
    bfs_buffer_free(&buffer);
}

Test(cursor, a_count_beyond_the_bytes_or_a_varint_beyond_64_bits_fails)
{
    struct bfs_cursor count = bfs_cursor_over(bfs_slice_of("\x03xy"));
    cr_assert_eq(bfs_cursor_count(&count), 0);
    cr_assert(count.failed);
    struct bfs_cursor wide =
        bfs_cursor_over(bfs_slice_of("\x81\x80\x80\x80\x80\x80\x80\x80\x80\x02"));
    cr_assert_eq(bfs_cursor_varint(&wide), 0);
    cr_assert(wide.failed);
}

Test(buffer, a_failed_allocation_is_remembered_until_cleared)
{
    struct bfs_buffer buffer = { 0 };
    struct bfs_err err;
    cr_assert_null(bfs_buffer_reserve(&buffer, SIZE_MAX));
    bfs_buffer_put_text(&buffer, "later");
    cr_assert_eq(bfs_buffer_check(&buffer, &err), -ENOMEM);
    cr_assert_null(bfs_buffer_terminate(&buffer));
    bfs_buffer_clear(&buffer);
    bfs_buffer_printf(&buffer, "%0100d", 42);
    bfs_buffer_drop(&buffer, 97);
    cr_assert_str_eq(bfs_buffer_terminate(&buffer), "042");
    bfs_buffer_free(&buffer);
}
