#include "layout/text/transcode.h"

#include "layout/base/utf8.h"

enum {
    FIRST_HIGH_SURROGATE = 0xD800,
    FIRST_LOW_SURROGATE = 0xDC00,
    PAST_SURROGATES = 0xE000,
    FIRST_PAIRED = 0x10000,
    NEVER_IN_UTF_8 = 0xFF,
    GREATEST_GROWTH = 3, /* a euro sign */
    CARRIED_BYTES = 8,
};

/* From 0x80 on, where it differs from Latin-1. The five unassigned bytes stay controls. */
static const uint16_t windows_1252[] = {
    0x20AC, 0x0081, 0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
    0x2039, 0x0152, 0x008D, 0x017D, 0x008F, 0x0090, 0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
    0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0x009D, 0x017E, 0x0178,
};

static const struct mark {
    struct bfs_slice bytes;
    enum bfs_encoding encoding; /* AUTO for UTF-32, which is not read */
} marks[] = {
    { { "\xFF\xFE\0\0", 4 }, BFS_ENCODING_AUTO },  { { "\0\0\xFE\xFF", 4 }, BFS_ENCODING_AUTO },
    { { "\xFF\xFE", 2 }, BFS_ENCODING_UTF_16LE },  { { "\xFE\xFF", 2 }, BFS_ENCODING_UTF_16BE },
    { { "\xEF\xBB\xBF", 3 }, BFS_ENCODING_UTF_8 },
};

/* Whether two code units look like an ASCII character and then a letter of some alphabet. */
static bool looks_wide(struct bfs_slice start, size_t high)
{
    const uint8_t *bytes = (const uint8_t *)start.data;
    size_t low = 1 - high;
    return start.size >= 4 && bytes[high] == 0 && bytes[low] != 0 && bytes[2 + high] < '\t' &&
           bytes[2 + low] != 0;
}

/* Returns 1 with the encoding settled, or 0 if more bytes are needed. No whole line is too short
 * to tell by, but for an empty one. */
static int detect(struct bfs_transcoder *transcoder, struct bfs_slice start, struct bfs_err *err)
{
    bool more = !transcoder->lookahead.finished;
    for (size_t i = 0; i < BFS_COUNT(marks); i++) {
        struct bfs_slice mark = marks[i].bytes;
        if (memcmp(start.data, mark.data, BFS_MIN(start.size, mark.size)) != 0)
            continue;
        if (start.size < mark.size && more)
            return 0;
        if (start.size < mark.size)
            continue;
        if (marks[i].encoding == BFS_ENCODING_AUTO)
            return bfs_err_set(err, -EINVAL,
                               "UTF-32 is not read; pipe it through iconv -f UTF-32 -t UTF-8");
        transcoder->encoding = marks[i].encoding;
        return 1;
    }
    if (transcoder->encoding != BFS_ENCODING_AUTO)
        return 1;
    bool narrow = start.size >= 2 && start.data[0] != '\0' && start.data[1] != '\0';
    if (!narrow && start.size < 4 && more)
        return 0;
    if (looks_wide(start, 1))
        transcoder->encoding = BFS_ENCODING_UTF_16LE;
    else if (looks_wide(start, 0))
        transcoder->encoding = BFS_ENCODING_UTF_16BE;
    return 1;
}

static char *put_character(char *out, uint32_t code_point)
{
    if (code_point >= 0x80)
        return out + bfs_utf8_encode(code_point, out);
    *out = (char)code_point;
    return out + 1;
}

static char *put_code_unit(struct bfs_transcoder *transcoder, char *out, uint32_t unit)
{
    uint32_t high = transcoder->high_surrogate;
    bool is_low = unit >= FIRST_LOW_SURROGATE && unit < PAST_SURROGATES;
    transcoder->high_surrogate = 0;
    if (high != 0 && is_low)
        return put_character(out, FIRST_PAIRED + ((high - FIRST_HIGH_SURROGATE) << 10) +
                                      (unit - FIRST_LOW_SURROGATE));
    if (high != 0 || is_low)
        *out++ = (char)NEVER_IN_UTF_8;
    if (unit < FIRST_HIGH_SURROGATE || unit >= PAST_SURROGATES)
        return put_character(out, unit);
    if (!is_low)
        transcoder->high_surrogate = unit;
    return out;
}

static char *put_utf_16(struct bfs_transcoder *transcoder, char *out, struct bfs_slice bytes)
{
    bool little = transcoder->encoding == BFS_ENCODING_UTF_16LE;
    for (size_t i = 0; i < bytes.size; i++) {
        uint32_t first = transcoder->odd_byte;
        uint32_t second = (uint8_t)bytes.data[i];
        transcoder->odd_byte = (uint8_t)second;
        transcoder->has_odd_byte = !transcoder->has_odd_byte;
        if (!transcoder->has_odd_byte)
            out =
                put_code_unit(transcoder, out, little ? second << 8 | first : first << 8 | second);
    }
    return out;
}

static char *put_single_bytes(enum bfs_encoding encoding, char *out, struct bfs_slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        uint32_t byte = (uint8_t)bytes.data[i];
        if (encoding == BFS_ENCODING_WINDOWS_1252 && byte - 0x80 < BFS_COUNT(windows_1252))
            byte = windows_1252[byte - 0x80];
        out = put_character(out, byte);
    }
    return out;
}

static int convert(struct bfs_transcoder *transcoder, struct bfs_slice *text, struct bfs_err *err)
{
    enum bfs_encoding encoding = transcoder->encoding;
    bool wide = encoding == BFS_ENCODING_UTF_16LE || encoding == BFS_ENCODING_UTF_16BE;
    while (bfs_lookahead_front(&transcoder->lookahead)->size > 0) {
        struct bfs_slice bytes = bfs_lookahead_take(&transcoder->lookahead, BFS_CHUNK_BYTES);
        char *room =
            bfs_buffer_reserve(&transcoder->chunk, GREATEST_GROWTH * bytes.size + CARRIED_BYTES);
        if (room == NULL)
            return bfs_err_memory(err);
        char *end =
            wide ? put_utf_16(transcoder, room, bytes) : put_single_bytes(encoding, room, bytes);
        *text = (struct bfs_slice){ room, (size_t)(end - room) };
        if (text->size > 0)
            return 1;
    }
    if (!transcoder->lookahead.finished || !bfs_transcoder_holds_bytes(transcoder))
        return 0;
    transcoder->has_odd_byte = false;
    transcoder->high_surrogate = 0;
    *text = bfs_slice_of("\xFF");
    return 1;
}

int bfs_transcoder_next(struct bfs_transcoder *transcoder, struct bfs_slice *text,
                        struct bfs_err *err)
{
    if (!transcoder->settled) {
        struct bfs_slice start = bfs_lookahead_peek(&transcoder->lookahead);
        int rc = start.size > 0 ? detect(transcoder, start, err) : 0;
        if (rc == 0)
            bfs_lookahead_hold(&transcoder->lookahead, start);
        if (rc <= 0)
            return rc;
        transcoder->settled = true;
    }
    if (transcoder->encoding != BFS_ENCODING_AUTO && transcoder->encoding != BFS_ENCODING_UTF_8)
        return convert(transcoder, text, err);
    *text = bfs_lookahead_take(&transcoder->lookahead, SIZE_MAX);
    return text->size > 0;
}

bool bfs_transcoder_holds_bytes(const struct bfs_transcoder *transcoder)
{
    return transcoder->lookahead.held.size > 0 || transcoder->has_odd_byte ||
           transcoder->high_surrogate != 0;
}

void bfs_transcoder_rest(struct bfs_transcoder *transcoder)
{
    bfs_buffer_free(&transcoder->chunk);
}
