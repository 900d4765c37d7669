#include "layout/text/framer.h"

#include <inttypes.h>

#include "layout/base/array.h"
#include "layout/base/limits.h"
#include "layout/text/scan.h"

enum {
    LONGEST_RECORD_BYTES = BFS_MAX_ROW_BYTES + BFS_MARK_BYTES + sizeof("\r\n") - 1
};

static inline bool is_delimiter(const struct bfs_framer *framer, char byte)
{
    if (framer->delimiter != '\0')
        return byte == framer->delimiter;
    return byte != '\0' && strchr(BFS_DELIMITERS, byte) != NULL;
}

/* Steps over a mark and an indent, to where the kind of record is known. */
static size_t scan_start(struct bfs_framer *framer, struct bfs_slice text)
{
    size_t at = 0;
    for (; at < text.size && framer->place <= BFS_PLACE_INDENT; at++) {
        char byte = text.data[at];
        enum bfs_framer_place place = framer->place;
        if (place < BFS_PLACE_INDENT && byte == BFS_MARK[place]) {
            framer->place = place == BFS_PLACE_MARK_SECOND ? BFS_PLACE_START : place + 1;
            continue;
        }
        bool either = framer->framing == BFS_FRAMING_EITHER;
        if (either && byte == ' ') {
            framer->place = BFS_PLACE_INDENT;
            continue;
        }
        if (framer->framing < BFS_FRAMING_QUOTED || (either && byte == '{'))
            framer->place = BFS_PLACE_LINE;
        else
            framer->place = place == BFS_PLACE_START ? BFS_PLACE_QUOTE_OPENS : BFS_PLACE_PLAIN;
        break;
    }
    return at;
}

/* The position of the newline that ends the record, or text.size. text is not empty. */
static size_t scan_record(struct bfs_framer *framer, struct bfs_slice text)
{
    size_t at = scan_start(framer, text);
    if (framer->place == BFS_PLACE_LINE) {
        const char *newline = memchr(text.data + at, '\n', text.size - at);
        return newline == NULL ? text.size : (size_t)(newline - text.data);
    }
    while (at < text.size) {
        size_t found = bfs_scan_find(text, at, bfs_class_quote_or_newline);
        bool quoted = framer->place == BFS_PLACE_QUOTED;
        if (!quoted && found < text.size && text.data[found] == '\n')
            return found;
        if (!quoted && found > at)
            framer->place = is_delimiter(framer, text.data[found - 1]) ? BFS_PLACE_QUOTE_OPENS
                                                                       : BFS_PLACE_PLAIN;
        if (found == text.size)
            break;
        if (text.data[found] == '\n')
            framer->lines_within++;
        else if (framer->place != BFS_PLACE_PLAIN)
            framer->place = quoted ? BFS_PLACE_QUOTE_OPENS : BFS_PLACE_QUOTED;
        at = found + 1;
    }
    return text.size;
}

/* Takes input up to the end of the record, but no more than limit bytes. True at the end. */
static inline bool take_input(struct bfs_framer *framer, size_t limit, struct bfs_slice *taken)
{
    struct bfs_slice window = { framer->input.data, BFS_MIN(framer->input.size, limit) };
    *taken = (struct bfs_slice){ window.data, scan_record(framer, window) };
    bool ended = taken->size < window.size;
    framer->input.data += taken->size + ended;
    framer->input.size -= taken->size + ended;
    return ended;
}

static void end_record(struct bfs_framer *framer)
{
    framer->lines_before += framer->lines_within + 1;
    framer->lines_within = 0;
    framer->place = BFS_PLACE_START;
    framer->discarding = false;
}

static inline struct bfs_slice strip(const struct bfs_framer *framer, struct bfs_slice text)
{
    if (framer->framing == BFS_FRAMING_VERBATIM || text.data == NULL)
        return text;
    if (bfs_starts_with_mark(text))
        text = (struct bfs_slice){ text.data + BFS_MARK_BYTES, text.size - BFS_MARK_BYTES };
    if (text.size > 0 && text.data[text.size - 1] == '\r')
        text.size--;
    return text;
}

static inline int give(struct bfs_framer *framer, struct bfs_slice text, bool ended,
                       struct bfs_record *record)
{
    record->text = strip(framer, text);
    record->line = framer->lines_before + 1;
    record->unended = false;
    record->oversize = record->text.size > BFS_MAX_ROW_BYTES;
    if (record->oversize)
        record->text.size = BFS_OVERSIZE_KEPT_BYTES;
    if (ended)
        end_record(framer);
    else
        framer->discarding = true;
    return 1;
}

/* The tail's bytes stay where they are until the next feed. */
static struct bfs_slice retire_tail(struct bfs_framer *framer)
{
    struct bfs_slice text = bfs_buffer_slice(&framer->tail);
    if (framer->input.size > 0) {
        bfs_buffer_free(&framer->joined);
        framer->joined = framer->tail;
        framer->tail = (struct bfs_buffer){ 0 };
    }
    framer->tail.size = 0;
    return text;
}

/* An unclosed quote would hide every later row, so the stream cannot go on past one. */
static int refuse_open_quote(const struct bfs_framer *framer, struct bfs_err *err)
{
    return bfs_err_set(err, -EINVAL,
                       "the row on line %" PRIu64 " passes the limit of %d MiB inside a quoted "
                       "cell; close the quote, or shorten the row",
                       framer->lines_before + 1, BFS_MAX_ROW_BYTES >> 20);
}

static int discard(struct bfs_framer *framer, struct bfs_err *err)
{
    uint64_t lines_within = framer->lines_within;
    struct bfs_slice taken;
    bool ended = take_input(framer, SIZE_MAX, &taken);
    if (framer->lines_within > lines_within)
        return refuse_open_quote(framer, err);
    if (ended)
        end_record(framer);
    return 0;
}

int bfs_framer_next(struct bfs_framer *framer, struct bfs_record *record, struct bfs_err *err)
{
    if (framer->discarding && framer->input.size > 0 && discard(framer, err) < 0)
        return -EINVAL;
    if (framer->input.size > 0) {
        struct bfs_slice text;
        bool ended = take_input(framer, LONGEST_RECORD_BYTES - framer->tail.size, &text);
        bool oversize = framer->tail.size + text.size == LONGEST_RECORD_BYTES;
        if (oversize && framer->place == BFS_PLACE_QUOTED)
            return refuse_open_quote(framer, err);
        if ((ended || oversize) && framer->tail.size == 0)
            return give(framer, text, ended, record);

        bfs_buffer_put(&framer->tail, text.data, text.size);
        if (framer->tail.failed)
            return bfs_err_memory(err);
        if (ended || oversize)
            return give(framer, retire_tail(framer), ended, record);
    }
    if (!framer->finished || framer->tail.size == 0)
        return 0;
    give(framer, retire_tail(framer), true, record);
    record->unended = true;
    return 1;
}

void bfs_framer_rest(struct bfs_framer *framer)
{
    bfs_buffer_free(&framer->joined);
    if (framer->tail.size == 0)
        bfs_buffer_free(&framer->tail);
}

void bfs_framer_free(struct bfs_framer *framer)
{
    bfs_buffer_free(&framer->joined);
    bfs_buffer_free(&framer->tail);
}

struct bfs_slice bfs_framer_tail(const struct bfs_framer *framer)
{
    return strip(framer, bfs_buffer_slice(&framer->tail));
}
