#include "tests/fuzz/edits.h"

void fuzz_edit(struct bfs_cursor *input, struct bfs_buffer *bytes)
{
    size_t at = bfs_cursor_u8(input);
    at |= (size_t)bfs_cursor_u8(input) << 8;
    unsigned how = bfs_cursor_u8(input) % 4;
    uint8_t byte = bfs_cursor_u8(input);
    if (input->failed || bytes->size == 0)
        return;
    at %= bytes->size;
    if (how == 0) {
        bytes->data[at] = (char)(bytes->data[at] ^ byte);
    } else if (how == 1) {
        bytes->data[at] = (char)byte;
    } else if (how == 2) {
        bfs_buffer_put_u8(bytes, 0);
        memmove(bytes->data + at + 1, bytes->data + at, bytes->size - at - 1);
        bytes->data[at] = (char)byte;
    } else {
        memmove(bytes->data + at, bytes->data + at + 1, --bytes->size - at);
    }
}
