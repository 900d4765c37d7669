#include "tools/command/terminal.h"

#include <locale.h>
#include <wchar.h>

#include "layout/base/utf8.h"

static uint32_t code_point_of(struct bfs_slice text, size_t size)
{
    uint32_t code_point = (unsigned char)text.data[0] & (size == 1 ? 0x7f : 0x7f >> size);
    for (size_t i = 1; i < size; i++)
        code_point = code_point << 6 | ((unsigned char)text.data[i] & 0x3f);
    return code_point;
}

/* Line and paragraph separators, and the marks that would reorder the rest of a line. */
static bool disturbs_layout(uint32_t code_point)
{
    return (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

/* Tables hold UTF-8 whatever the user's locale is, so widths are looked up in C.UTF-8. */
static size_t width_of(uint32_t code_point)
{
    static bool has_locale;
    if (code_point < 0x80)
        return 1;
    if (!has_locale)
        setlocale(LC_CTYPE, "C.UTF-8");
    has_locale = true;
    int width = wcwidth((wchar_t)code_point);
    return width < 0 ? 1 : (size_t)width;
}

size_t bfs_terminal_escape(struct bfs_slice text, struct bfs_buffer *out)
{
    size_t width = 0;
    while (text.size > 0) {
        size_t size = bfs_utf8_character_size(text);
        size_t before = out->size;
        uint32_t code_point = size == 0 ? 0 : code_point_of(text, size);
        if (size == 0 || bfs_utf8_is_control(text)) {
            size = 1;
            bfs_buffer_put_text(out, bfs_show((struct bfs_slice){ text.data, 1 }).text);
            width += out->size - before;
        } else if (disturbs_layout(code_point)) {
            bfs_buffer_printf(out, "\\u%04x", code_point);
            width += out->size - before;
        } else {
            bfs_buffer_put(out, text.data, size);
            width += width_of(code_point);
        }
        text.data += size;
        text.size -= size;
    }
    return width;
}

void bfs_terminal_quote_json(struct bfs_slice text, struct bfs_buffer *out)
{
    bfs_buffer_put_u8(out, '"');
    while (text.size > 0) {
        size_t size = bfs_utf8_character_size(text);
        uint32_t code_point = size == 0 ? 0xfffd : code_point_of(text, size);
        if (size == 0 || bfs_utf8_is_control(text) || disturbs_layout(code_point))
            bfs_buffer_printf(out, "\\u%04x", code_point);
        else if (code_point == '"' || code_point == '\\')
            bfs_buffer_printf(out, "\\%c", (char)code_point);
        else
            bfs_buffer_put(out, text.data, size);
        size = size == 0 ? 1 : size;
        text.data += size;
        text.size -= size;
    }
    bfs_buffer_put_u8(out, '"');
}
