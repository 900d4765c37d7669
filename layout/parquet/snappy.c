#include "layout/parquet/snappy.h"

/* A tag's low two bits tell a literal from a copy with a distance of 1, 2 or 4 bytes. */
static bool unpack_element(struct bfs_cursor *in, struct bfs_buffer *out, size_t total_bytes)
{
    uint8_t tag = bfs_cursor_u8(in);
    size_t length = (size_t)(tag >> 2) + 1;
    if ((tag & 3) == 0) {
        if (length > 60)
            length = bfs_cursor_fixed(in, length - 60) + 1;
        struct bfs_slice literal = bfs_cursor_take(in, length);
        bfs_buffer_put(out, literal.data, literal.size);
        return !in->failed && out->size <= total_bytes;
    }
    size_t distance = bfs_cursor_fixed(in, (size_t)1 << ((tag & 3) - 1));
    if ((tag & 3) == 1) {
        length = 4 + ((tag >> 2) & 7);
        distance |= (size_t)(tag >> 5) << 8;
    }
    if (distance == 0 || distance > out->size || length > total_bytes - out->size)
        return false;
    for (; length > 0; length--, out->size++)
        out->data[out->size] = out->data[out->size - distance];
    return true;
}

bool bfs_snappy_unpack(struct bfs_cursor *in, size_t most_bytes, struct bfs_buffer *out)
{
    size_t total_bytes = bfs_cursor_varint(in);
    if (total_bytes > most_bytes || bfs_buffer_reserve(out, total_bytes) == NULL)
        return false;
    while (out->size < total_bytes)
        if (!unpack_element(in, out, total_bytes) || out->failed)
            return false;
    return !in->failed;
}
