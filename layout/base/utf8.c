#include "layout/base/utf8.h"

static inline size_t character_size(struct bfs_slice text)
{
    if (text.size == 0)
        return 0;
    const unsigned char *bytes = (const unsigned char *)text.data;
    unsigned lead = bytes[0];
    if (lead < 0x80)
        return 1;
    size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (lead < 0xC2 || lead > 0xF4 || text.size < size)
        return 0;

    unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (bytes[1] < lowest || bytes[1] > highest)
        return 0;
    for (size_t i = 2; i < size; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
    }
    return size;
}

/* The position of the first byte from `at` on that is not ASCII, or text.size. */
static inline size_t skip_ascii(struct bfs_slice text, size_t at)
{
    const uint64_t top_bits = UINT64_C(0x8080808080808080);
    uint64_t words[2];
    for (; text.size - at >= sizeof(words); at += sizeof(words)) {
        memcpy(words, text.data + at, sizeof(words));
        if (((words[0] | words[1]) & top_bits) == 0)
            continue;
        size_t word = (words[0] & top_bits) == 0;
        return at + word * sizeof(*words) + (size_t)__builtin_ctzll(words[word] & top_bits) / 8;
    }
    while (at < text.size && (unsigned char)text.data[at] < 0x80)
        at++;
    return at;
}

size_t bfs_utf8_valid_prefix(struct bfs_slice text)
{
    size_t at = 0;
    for (size_t size = 1; size > 0 && at < text.size; at += size) {
        if ((unsigned char)text.data[at] < 0x80)
            at = skip_ascii(text, at);
        size = character_size((struct bfs_slice){ text.data + at, text.size - at });
    }
    return at;
}

size_t bfs_utf8_character_size(struct bfs_slice text)
{
    return character_size(text);
}

bool bfs_utf8_is_control(struct bfs_slice text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (bytes[0] == 0xC2)
        return text.size > 1 && bytes[1] < 0xA0;
    return bytes[0] < 0x20 || bytes[0] == 0x7F;
}

bool bfs_utf8_is_printable(struct bfs_slice text)
{
    while (text.size > 0) {
        size_t size = bfs_utf8_character_size(text);
        if (size == 0 || bfs_utf8_is_control(text))
            return false;
        bfs_slice_advance(&text, size);
    }
    return true;
}

size_t bfs_utf8_length(struct bfs_slice text)
{
    size_t characters = 0;
    for (size_t i = 0; i < text.size; i++)
        characters += (text.data[i] & 0xC0) != 0x80;
    return characters;
}

size_t bfs_utf8_encode(uint32_t code_point, char out[4])
{
    static const unsigned char lead_bits[] = { 0, 0x00, 0xC0, 0xE0, 0xF0 };
    size_t size = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--) {
        out[i] = (char)(0x80 | (code_point & 0x3F));
        code_point >>= 6;
    }
    out[0] = (char)(lead_bits[size] | code_point);
    return size;
}
