#include "layout/route/percent.h"

#include <ctype.h>

void bfs_percent_put(char byte, struct bfs_buffer *out)
{
    bfs_buffer_printf(out, "%%%02X", (unsigned char)byte);
}

static int hex_value(char digit)
{
    if (!isxdigit((unsigned char)digit))
        return -1;
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

void bfs_percent_decode(struct bfs_slice text, struct bfs_buffer *out)
{
    for (size_t at = 0; at < text.size; at++) {
        int byte = (unsigned char)text.data[at];
        if (byte == '%' && text.size - at > 2 && hex_value(text.data[at + 1]) >= 0 &&
            hex_value(text.data[at + 2]) >= 0) {
            byte = hex_value(text.data[at + 1]) * 16 + hex_value(text.data[at + 2]);
            at += 2;
        }
        bfs_buffer_put_u8(out, (uint8_t)byte);
    }
}
