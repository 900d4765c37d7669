#include "layout/text/framer.h"

#include <inttypes.h>

#include "layout/base/array.h"
#include "layout/base/limits.h"
#include "layout/text/block.h"
#include "layout/text/lookahead.h"

enum {
    LONGEST_RECORD_BYTES = BFS_MAX_ROW_BYTES + BFS_MARK_BYTES + sizeof("\r\n") - 1
};

static inline bool is_delimiter(const struct bfs_framer *framer, char byte)
{
    if (framer->delimiter != '\0')
        return byte == framer->delimiter;
    return byte != '\0' && strchr(BFS_DELIMITERS, byte) != NULL;
}

/* How much of some input belongs to the current record. */
struct cut {
    size_t size;
    bool ended;
    bool at_line_end; /* the byte after those ends the record, and is in none */
};

static inline struct cut cut_at_line_end(struct bfs_slice text, size_t at)
{
    return (struct cut){ at, at < text.size, at < text.size };
}

/* Steps over a mark and an indent, to where the kind of record is known. That may change the
 * framing to JSON, and then what was stepped over is in no record. */
BFS_INLINE size_t scan_start(struct bfs_framer *framer, struct bfs_slice text)
{
    bool either = framer->framing == BFS_FRAMING_EITHER && !framer->discarding;
    size_t at = 0;
    for (; at < text.size && framer->place <= BFS_PLACE_BRACKET; at++) {
        char byte = text.data[at];
        enum bfs_framer_place place = framer->place;
        bool bracket = place == BFS_PLACE_BRACKET;
        if (place < BFS_PLACE_INDENT && byte == BFS_MARK[place]) {
            framer->place = place == BFS_PLACE_MARK_SECOND ? BFS_PLACE_START : place + 1;
        } else if (either && (byte == '{' || (bracket && (byte == '\n' || byte == '\r')))) {
            framer->framing = BFS_FRAMING_JSON;
            framer->in_array = bracket;
            framer->place = BFS_PLACE_START;
            break;
        } else if (either && byte == ' ') {
            framer->place = bracket ? place : BFS_PLACE_INDENT;
        } else if (either && byte == '[' && !bracket) {
            framer->place = BFS_PLACE_BRACKET;
        } else {
            framer->place = place == BFS_PLACE_START ? BFS_PLACE_QUOTE_OPENS : BFS_PLACE_PLAIN;
            break;
        }
    }
    return at;
}

/* Steps over what lies between JSON values, to the start of the next. */
BFS_INLINE void skip_json_gap(struct bfs_framer *framer)
{
    for (; framer->input.size > 0; bfs_slice_advance(&framer->input, 1)) {
        char byte = framer->input.data[0];
        if (byte == '{') {
            framer->place = framer->in_array ? BFS_PLACE_NESTED : BFS_PLACE_OBJECT_LINE;
            break;
        }
        if (byte == (framer->in_array ? ']' : '[')) {
            framer->in_array = !framer->in_array;
        } else if (bfs_is_space(byte) || memchr(BFS_MARK, byte, BFS_MARK_BYTES) != NULL) {
            framer->lines_before += byte == '\n';
        } else if (byte != ',' || !framer->in_array) {
            framer->place = framer->in_array ? BFS_PLACE_NESTED : BFS_PLACE_LINE;
            break;
        }
    }
    if (framer->place == BFS_PLACE_NESTED)
        framer->nesting = (struct bfs_nesting){ 0 };
}

/* Notes where the bytes from `at` to `found`, which hold no quote, leave an unquoted cell. */
static inline void pass_unquoted(struct bfs_framer *framer, struct bfs_slice text, size_t at,
                                 size_t found)
{
    while (framer->spaced && found > at && text.data[found - 1] == ' ')
        found--;
    if (found > at)
        framer->place =
            is_delimiter(framer, text.data[found - 1]) ? BFS_PLACE_QUOTE_OPENS : BFS_PLACE_PLAIN;
}

BFS_INLINE size_t scan_cells(struct bfs_framer *framer, struct bfs_slice text, size_t at,
                             bfs_byte_class *quote_or_line_end)
{
    while (at < text.size) {
        size_t found = bfs_block_find(text, at, quote_or_line_end);
        bool quoted = framer->place == BFS_PLACE_QUOTED;
        if (!quoted && found < text.size && text.data[found] != '"')
            return found;
        if (!quoted)
            pass_unquoted(framer, text, at, found);
        if (found == text.size)
            break;
        if (text.data[found] != '"')
            framer->lines_within += text.data[found] == '\n';
        else if (framer->place != BFS_PLACE_PLAIN)
            framer->place = quoted ? BFS_PLACE_QUOTE_OPENS : BFS_PLACE_QUOTED;
        at = found + 1;
    }
    return text.size;
}

BFS_INLINE size_t scan_line(const struct bfs_framer *framer, struct bfs_slice text)
{
    if (framer->line_ends != BFS_LINE_ENDS_NEWLINE && framer->framing != BFS_FRAMING_VERBATIM)
        return bfs_block_find(text, 0, bfs_class_line_end);
    const char *newline = memchr(text.data, '\n', text.size);
    return newline == NULL ? text.size : (size_t)(newline - text.data);
}

/* Whether the object whose first line is the tail and then `rest` goes on. If so, the nesting has
 * followed it that far. */
static bool object_goes_on(struct bfs_framer *framer, struct bfs_slice rest)
{
    struct bfs_slice tail = bfs_buffer_slice(&framer->tail);
    struct bfs_slice last = bfs_slice_trim(rest);
    if (last.size == 0)
        last = bfs_slice_trim(tail);
    if (last.size == 0 || framer->discarding)
        return false;
    char byte = last.data[last.size - 1];
    if (byte != '{' && byte != '[' && byte != ',' && byte != ':')
        return false;
    size_t size;
    framer->nesting = (struct bfs_nesting){ 0 };
    return !bfs_nesting_follow(&framer->nesting, tail, &size, &framer->lines_within) &&
           !bfs_nesting_follow(&framer->nesting, rest, &size, &framer->lines_within) &&
           !framer->nesting.in_string;
}

static struct cut scan_nested(struct bfs_framer *framer, struct bfs_slice text, size_t at)
{
    struct cut cut = { 0 };
    framer->place = BFS_PLACE_NESTED;
    bfs_slice_advance(&text, at);
    cut.ended = bfs_nesting_follow(&framer->nesting, text, &cut.size, &framer->lines_within);
    cut.size += at;
    return cut;
}

/* text is not empty, and its first `at` bytes are known to be in the record. */
BFS_INLINE struct cut scan_record(struct bfs_framer *framer, struct bfs_slice text, size_t at)
{
    if (framer->framing >= BFS_FRAMING_QUOTED)
        return cut_at_line_end(text,
                               framer->line_ends == BFS_LINE_ENDS_NEWLINE
                                   ? scan_cells(framer, text, at, bfs_class_quote_or_newline)
                                   : scan_cells(framer, text, at, bfs_class_quote_or_line_end));
    if (framer->place == BFS_PLACE_NESTED)
        return scan_nested(framer, text, 0);
    at = scan_line(framer, text);
    if (framer->place == BFS_PLACE_OBJECT_LINE && at < text.size &&
        (at == 0 || text.data[at - 1] != '}') &&
        object_goes_on(framer, (struct bfs_slice){ text.data, at }))
        return scan_nested(framer, text, at);
    return cut_at_line_end(text, at);
}

static inline void pass_line_end(struct bfs_framer *framer)
{
    framer->after_return = framer->input.data[0] == '\r';
    if (framer->line_ends == BFS_LINE_ENDS_UNKNOWN && !framer->after_return)
        framer->line_ends = BFS_LINE_ENDS_NEWLINE;
    framer->lines_within++;
    bfs_slice_advance(&framer->input, 1);
}

static void pass_rest_of_line_end(struct bfs_framer *framer)
{
    bool newline = framer->input.data[0] == '\n';
    if (framer->line_ends == BFS_LINE_ENDS_UNKNOWN)
        framer->line_ends = newline ? BFS_LINE_ENDS_NEWLINE : BFS_LINE_ENDS_ANY;
    framer->after_return = false;
    bfs_slice_advance(&framer->input, newline);
}

/* Takes input up to the end of the record, but no more of the record than limit bytes. */
BFS_INLINE struct cut take_input(struct bfs_framer *framer, size_t limit, struct bfs_slice *taken)
{
    size_t at = 0;
    if (framer->after_return)
        pass_rest_of_line_end(framer);
    if (framer->framing >= BFS_FRAMING_QUOTED) {
        at = scan_start(
            framer, (struct bfs_slice){ framer->input.data, BFS_MIN(framer->input.size, limit) });
        if (framer->framing == BFS_FRAMING_JSON) {
            bfs_slice_advance(&framer->input, at);
            limit += framer->tail.size;
            framer->tail.size = 0;
        }
    }
    if (framer->framing == BFS_FRAMING_JSON && framer->place == BFS_PLACE_START)
        skip_json_gap(framer);

    *taken = (struct bfs_slice){ framer->input.data, BFS_MIN(framer->input.size, limit) };
    if (taken->size == 0)
        return (struct cut){ 0 };
    struct cut cut = scan_record(framer, *taken, at);
    taken->size = cut.size;
    bfs_slice_advance(&framer->input, cut.size);
    if (cut.at_line_end)
        pass_line_end(framer);
    return cut;
}

static void end_record(struct bfs_framer *framer)
{
    framer->lines_before += framer->lines_within;
    framer->lines_within = 0;
    framer->place = BFS_PLACE_START;
    framer->discarding = false;
    framer->discarded_bytes = 0;
}

static inline struct bfs_slice strip(const struct bfs_framer *framer, struct bfs_slice text)
{
    if (framer->framing == BFS_FRAMING_VERBATIM || text.data == NULL)
        return text;
    if (framer->place == BFS_PLACE_NESTED)
        return bfs_slice_trim(text);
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
    record->oversize = record->text.size > BFS_MAX_ROW_BYTES || !ended;
    if (record->oversize)
        record->text.size = BFS_MIN(record->text.size, BFS_OVERSIZE_KEPT_BYTES);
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
    struct cut cut = take_input(framer, framer->input.size, &taken);
    framer->discarded_bytes += cut.size;
    if (framer->framing != BFS_FRAMING_JSON &&
        framer->lines_within > lines_within + cut.at_line_end)
        return refuse_open_quote(framer, err);
    if (cut.ended)
        end_record(framer);
    return 0;
}

int bfs_framer_next(struct bfs_framer *framer, struct bfs_record *record, struct bfs_err *err)
{
    if (framer->discarding && framer->input.size > 0 && discard(framer, err) < 0)
        return -EINVAL;
    if (framer->input.size > 0) {
        struct bfs_slice text;
        bool ended = take_input(framer, LONGEST_RECORD_BYTES - framer->tail.size, &text).ended;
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

struct bfs_framer bfs_framer_look_ahead(const struct bfs_framer *framer)
{
    struct bfs_framer ahead = *framer;
    ahead.input.size = BFS_MIN(ahead.input.size, BFS_CHUNK_BYTES);
    ahead.finished = true;
    ahead.framing = BFS_FRAMING_QUOTED;
    ahead.tail = (struct bfs_buffer){ 0 };
    ahead.joined = (struct bfs_buffer){ 0 };
    return ahead;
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
