#include "layout/text/framer.h"

#include <assert.h>

#include "layout/base/array.h"
#include "layout/base/limits.h"
#include "layout/text/block.h"
#include "layout/text/lookahead.h"

enum {
    LONGEST_RECORD_BYTES = BFS_MAX_ROW_BYTES + BFS_MARK_BYTES + sizeof("\r\n") - 1,
    /* Lines that each open a quote or a bracket would take quadratic time. So lines that have been
     * framed this often are at last taken one at a time. */
    MOST_REREADS = 8,
};

static inline bool is_delimiter(const struct bfs_framer *framer, char byte)
{
    if (framer->dialect.delimiter != '\0')
        return byte == framer->dialect.delimiter;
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

/* Steps over a mark, an indent and a bracket, to where the kind of record is known. If that is
 * JSON or an array of it, the place is BFS_PLACE_START, and what was stepped over is in no record.
 */
BFS_INLINE size_t scan_start(struct bfs_framer *framer, struct bfs_slice text)
{
    bool is_json = framer->framing == BFS_FRAMING_JSON;
    bool either = is_json || framer->framing == BFS_FRAMING_EITHER;
    size_t at = 0;
    for (; at < text.size && framer->place <= BFS_PLACE_BRACKET; at++) {
        char byte = text.data[at];
        enum bfs_framer_place place = framer->place;
        bool bracket = place == BFS_PLACE_BRACKET;
        if (place < BFS_PLACE_INDENT && byte == BFS_MARK[place]) {
            framer->place = place == BFS_PLACE_MARK_SECOND ? BFS_PLACE_START : place + 1;
        } else if (place == BFS_PLACE_BRACE && byte != ' ') {
            bool is_object = byte == '"' || byte == '}' || byte == '\n' || byte == '\r';
            framer->framing = is_object ? BFS_FRAMING_JSON : framer->framing;
            framer->place = is_object ? BFS_PLACE_OBJECT_LINE : BFS_PLACE_PLAIN;
            break;
        } else if (place == BFS_PLACE_BRACE || (either && !is_json && !bracket && byte == '{')) {
            framer->place = BFS_PLACE_BRACE;
        } else if (either && (byte == '{' || (bracket && (byte == '\n' || byte == '\r')) ||
                              (is_json && byte == ']'))) {
            framer->framing = BFS_FRAMING_JSON;
            framer->in_array = bracket;
            framer->array_line = framer->lines_before + 1;
            framer->array_has_comma = false;
            framer->nesting = (struct bfs_nesting){ 0 };
            framer->place = BFS_PLACE_START;
            break;
        } else if (either && (byte == ' ' || (is_json && byte == '\t'))) {
            framer->place = bracket ? place : BFS_PLACE_INDENT;
        } else if (either && byte == '[' && !bracket) {
            framer->place = BFS_PLACE_BRACKET;
        } else {
            framer->place = is_json                    ? BFS_PLACE_LINE
                            : place == BFS_PLACE_START ? BFS_PLACE_QUOTE_OPENS
                                                       : BFS_PLACE_PLAIN;
            break;
        }
    }
    return at;
}

/* At an object in an array: whether it starts a line after a whole one, with no comma between. */
static bool goes_on_as_lines(const struct bfs_framer *framer)
{
    const struct bfs_nesting *last = &framer->nesting;
    return last->at_line_start && last->last_token == '}' && last->objects == 0 &&
           (framer->has_bare_objects || !framer->array_has_comma);
}

static void leave_false_array(struct bfs_framer *framer)
{
    framer->in_array = false;
    framer->has_stray_bracket = true;
}

/* Steps over what lies between JSON values, to the start of the next or to a bracket. */
BFS_INLINE void skip_json_gap(struct bfs_framer *framer)
{
    for (; framer->input.size > 0; bfs_slice_advance(&framer->input, 1)) {
        char byte = framer->input.data[0];
        if (byte == '{') {
            if (framer->in_array && goes_on_as_lines(framer))
                leave_false_array(framer);
            framer->place = framer->in_array ? BFS_PLACE_NESTED : BFS_PLACE_OBJECT_LINE;
            break;
        }
        if (byte == '[' && !framer->in_array) {
            framer->place = BFS_PLACE_INDENT;
            break;
        }
        if (byte == ']' && framer->in_array) {
            framer->in_array = false;
        } else if (bfs_is_space(byte) || memchr(BFS_MARK, byte, BFS_MARK_BYTES) != NULL) {
            framer->lines_before += byte == '\n';
            framer->indent_bytes = byte == '\n' ? 0 : framer->indent_bytes + 1;
            framer->nesting.at_line_start |= byte == '\n';
        } else if (byte == ',' && framer->in_array) {
            framer->array_has_comma = true;
            framer->nesting.last_token = byte;
        } else {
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
    while (framer->dialect.spaced && found > at && text.data[found - 1] == ' ')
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

/* As scan_cells(), for a dialect with escapes or without quotes. */
static size_t scan_cells_by_byte(struct bfs_framer *framer, struct bfs_slice text, size_t at)
{
    for (; at < text.size; at++) {
        char byte = text.data[at];
        bool quoted = framer->place == BFS_PLACE_QUOTED;
        bool is_escaped = framer->after_escape;
        framer->after_escape = !is_escaped && byte == '\\' && framer->dialect.has_escapes;
        bool is_line_end =
            byte == '\n' || (byte == '\r' && framer->line_ends != BFS_LINE_ENDS_NEWLINE);
        if (is_line_end && !quoted && !is_escaped)
            break;
        framer->lines_within += byte == '\n';
        if (byte == '"' && !is_escaped && !framer->dialect.lacks_quotes &&
            framer->place != BFS_PLACE_PLAIN)
            framer->place = quoted ? BFS_PLACE_QUOTE_OPENS : BFS_PLACE_QUOTED;
        else if (!quoted && !is_escaped)
            pass_unquoted(framer, text, at, at + 1);
    }
    return at;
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

BFS_INLINE bfs_block class_brace_or_line_end(bfs_block block, signed char byte)
{
    return (block == '}') | bfs_class_line_end(block, byte);
}

/* The next closing brace or line end, or text.size. */
static inline size_t find_brace(const struct bfs_framer *framer, struct bfs_slice text, size_t at)
{
    at = bfs_block_find(text, at, class_brace_or_line_end);
    while (at < text.size && text.data[at] == '\r' && framer->line_ends == BFS_LINE_ENDS_NEWLINE)
        at = bfs_block_find(text, at + 1, class_brace_or_line_end);
    return at;
}

static inline size_t skip_spaces(struct bfs_slice text, size_t at)
{
    while (at < text.size && (text.data[at] == ' ' || text.data[at] == '\t'))
        at++;
    return at;
}

/* Returns the end of an object's line; or, having changed the place, 0 if the line has a closing
 * brace that an opening one follows, or may follow in the next feed. */
static inline size_t scan_lone_object(struct bfs_framer *framer, struct bfs_slice text)
{
    const size_t usual_line_bytes = 1024;
    const char *newline = memchr(text.data, '\n', BFS_MIN(text.size, usual_line_bytes));
    if (framer->line_ends == BFS_LINE_ENDS_NEWLINE && newline != NULL && newline > text.data &&
        memchr(text.data, '}', (size_t)(newline - 1 - text.data)) == NULL)
        return (size_t)(newline - text.data);
    size_t at = find_brace(framer, text, 0);
    for (; at < text.size && text.data[at] == '}'; at = find_brace(framer, text, at)) {
        at = skip_spaces(text, at + 1);
        if (at < text.size && text.data[at] != '{')
            continue;
        size_t size;
        framer->nesting = (struct bfs_nesting){ 0 };
        bool is_closed = bfs_nesting_follow(&framer->nesting, bfs_buffer_slice(&framer->tail),
                                            &size, &framer->lines_within);
        framer->place = is_closed ? BFS_PLACE_LINE : BFS_PLACE_OBJECT_FOLLOWED;
        return 0;
    }
    return at;
}

/* Returns where the object is closed, having changed the place; or else the end of its line. */
static size_t follow_object(struct bfs_framer *framer, struct bfs_slice text)
{
    for (size_t at = 0;;) {
        size_t end = find_brace(framer, text, at);
        bool at_brace = end < text.size && text.data[end] == '}';
        struct bfs_slice piece = { text.data + at, end + at_brace - at };
        size_t size;
        bool is_closed = bfs_nesting_follow(&framer->nesting, piece, &size, &framer->lines_within);
        if (is_closed)
            framer->place = BFS_PLACE_OBJECT_END;
        at += size;
        if (is_closed || !at_brace)
            return at;
    }
}

/* For a record that is a line, or an object that may end before its line or after it. */
BFS_INLINE struct cut scan_json_or_line(struct bfs_framer *framer, struct bfs_slice text)
{
    size_t at = framer->place == BFS_PLACE_OBJECT_LINE ? scan_lone_object(framer, text) : 0;
    if (framer->place == BFS_PLACE_OBJECT_FOLLOWED)
        at = follow_object(framer, text);
    if (framer->place == BFS_PLACE_OBJECT_END) {
        at = skip_spaces(text, at);
        if (at == text.size || text.data[at] == '{')
            return (struct cut){ at, at < text.size, false };
        framer->place = BFS_PLACE_LINE;
    }
    if (framer->place != BFS_PLACE_OBJECT_LINE && framer->place != BFS_PLACE_OBJECT_FOLLOWED)
        return cut_at_line_end(text, scan_line(framer, text));
    if (at < text.size && (at == 0 || text.data[at - 1] != '}') &&
        object_goes_on(framer, (struct bfs_slice){ text.data, at }))
        return scan_nested(framer, text, at);
    return cut_at_line_end(text, at);
}

/* text is not empty, and its first `at` bytes are known to be in the record. */
BFS_INLINE struct cut scan_record(struct bfs_framer *framer, struct bfs_slice text, size_t at)
{
    if (framer->place == BFS_PLACE_NESTED)
        return scan_nested(framer, text, 0);
    if (framer->framing < BFS_FRAMING_QUOTED || framer->place == BFS_PLACE_LINE)
        return scan_json_or_line(framer, text);
    if (framer->dialect.has_escapes || framer->dialect.lacks_quotes)
        return cut_at_line_end(text, scan_cells_by_byte(framer, text, at));
    return cut_at_line_end(text, framer->line_ends == BFS_LINE_ENDS_NEWLINE
                                     ? scan_cells(framer, text, at, bfs_class_quote_or_newline)
                                     : scan_cells(framer, text, at, bfs_class_quote_or_line_end));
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

/* Call it before the tail's bytes are given up. */
static void copy_checkpoint_tail(struct bfs_framer *framer)
{
    if (framer->checkpoint_bytes > 0)
        bfs_buffer_put(&framer->checkpoint_tail, framer->tail.data, framer->checkpoint_bytes);
    framer->checkpoint_bytes = 0;
}

/* Steps to where the kind of the record is known. Returns how much of the input is in it so far. */
BFS_INLINE size_t find_start(struct bfs_framer *framer, size_t *limit)
{
    for (;;) {
        if (framer->framing == BFS_FRAMING_JSON && framer->place == BFS_PLACE_START)
            skip_json_gap(framer);
        if (framer->input.size == 0 || framer->place > BFS_PLACE_BRACKET)
            return 0;
        size_t at = scan_start(
            framer, (struct bfs_slice){ framer->input.data, BFS_MIN(framer->input.size, *limit) });
        if (framer->framing != BFS_FRAMING_JSON || framer->place != BFS_PLACE_START)
            return at;
        bfs_slice_advance(&framer->input, at);
        *limit += framer->tail.size;
        copy_checkpoint_tail(framer);
        framer->tail.size = 0;
    }
}

/* Takes input up to the end of the record, but no more of the record than limit bytes. */
BFS_INLINE struct cut take_input(struct bfs_framer *framer, size_t limit, struct bfs_slice *taken)
{
    if (framer->after_return)
        pass_rest_of_line_end(framer);
    if (framer->rereads > MOST_REREADS && framer->lines_before + 1 < framer->reread_end_line)
        framer->place = BFS_PLACE_LINE;
    size_t at = framer->framing == BFS_FRAMING_VERBATIM ? 0 : find_start(framer, &limit);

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
    framer->after_escape = false;
    framer->follows_gap = false;
}

static inline struct bfs_slice strip(const struct bfs_framer *framer, struct bfs_slice text)
{
    if (framer->framing == BFS_FRAMING_VERBATIM || text.data == NULL)
        return text;
    if (bfs_starts_with_mark(text))
        text = (struct bfs_slice){ text.data + BFS_MARK_BYTES, text.size - BFS_MARK_BYTES };
    if (framer->place == BFS_PLACE_NESTED)
        return bfs_slice_trim(text);
    if (text.size > 0 && text.data[text.size - 1] == '\r')
        text.size--;
    return text;
}

static inline int give(struct bfs_framer *framer, struct bfs_slice text, struct cut cut,
                       struct bfs_record *record)
{
    framer->last = text;
    framer->last_line_end = cut.at_line_end ? framer->input.data[-1] : '\0';
    record->text = strip(framer, text);
    record->ends_in_return =
        framer->last_line_end == '\r' || (text.size > 0 && text.data[text.size - 1] == '\r');
    record->line = framer->lines_before + 1;
    record->unended = !cut.ended && text.size < LONGEST_RECORD_BYTES;
    record->follows_gap = framer->follows_gap;
    record->is_stray_bracket = false;
    framer->has_bare_objects |= framer->framing == BFS_FRAMING_JSON && !framer->in_array;
    bool ended = cut.ended || record->unended;
    record->oversize = record->text.size > BFS_MAX_ROW_BYTES || !ended;
    if (record->oversize)
        record->text.size = BFS_MIN(record->text.size, BFS_OVERSIZE_KEPT_BYTES);
    if (ended) {
        end_record(framer);
        return 1;
    }
    framer->discarding = true;
    if (framer->place != BFS_PLACE_NESTED)
        framer->place = BFS_PLACE_LINE; /* an open quote would hide every later row */
    return 1;
}

/* The tail's bytes stay where they are until the next feed. */
static struct bfs_slice retire_tail(struct bfs_framer *framer)
{
    struct bfs_slice text = bfs_buffer_slice(&framer->tail);
    copy_checkpoint_tail(framer);
    framer->is_last_in_input = false;
    if (framer->input.size > 0) {
        bfs_buffer_free(&framer->joined);
        framer->joined = framer->tail;
        framer->tail = (struct bfs_buffer){ 0 };
    }
    framer->tail.size = 0;
    return text;
}

static void discard(struct bfs_framer *framer)
{
    struct bfs_slice taken;
    struct cut cut = take_input(framer, framer->input.size, &taken);
    framer->discarded_bytes += cut.size;
    if (cut.ended)
        end_record(framer);
}

static inline int find_record(struct bfs_framer *framer, struct bfs_record *record,
                              struct bfs_err *err)
{
    if (framer->discarding && framer->input.size > 0)
        discard(framer);
    if (framer->input.size > 0) {
        struct bfs_slice text;
        struct cut cut = take_input(framer, LONGEST_RECORD_BYTES - framer->tail.size, &text);
        bool is_over = cut.ended || framer->tail.size + text.size == LONGEST_RECORD_BYTES;
        if (framer->tail.size == 0 && (is_over || (framer->finished && text.size > 0))) {
            framer->is_last_in_input = true;
            return give(framer, text, cut, record);
        }
        bfs_buffer_put(&framer->tail, text.data, text.size);
        if (framer->tail.failed)
            return bfs_err_memory(err);
        if (is_over)
            return give(framer, retire_tail(framer), cut, record);
    }
    if (!framer->finished || framer->tail.size == 0)
        return 0;
    return give(framer, retire_tail(framer), (struct cut){ 0 }, record);
}

int bfs_framer_next(struct bfs_framer *framer, struct bfs_record *record, struct bfs_err *err)
{
    if (framer->finished && framer->in_array && framer->has_bare_objects)
        leave_false_array(framer);
    int rc = framer->has_stray_bracket ? 0 : find_record(framer, record, err);
    if (rc != 0 || !framer->has_stray_bracket)
        return rc;
    framer->has_stray_bracket = false;
    *record = (struct bfs_record){ { "[", 1 }, framer->array_line, .is_stray_bracket = true };
    return 1;
}

/* Of the record just given, with what an oversize one has lost. */
static struct bfs_slice whole_text(const struct bfs_framer *framer, const struct bfs_record *record)
{
    struct bfs_slice text = record->text;
    if (record->oversize)
        text.size = (size_t)(framer->last.data + framer->last.size - text.data);
    return text;
}

/* Returns text.size if there is none. */
static size_t find_line_end(const struct bfs_framer *framer, struct bfs_slice text, size_t at)
{
    if (framer->line_ends == BFS_LINE_ENDS_ANY)
        return bfs_block_find(text, at, bfs_class_line_end);
    const char *newline = at < text.size ? memchr(text.data + at, '\n', text.size - at) : NULL;
    return newline == NULL ? text.size : (size_t)(newline - text.data);
}

bool bfs_framer_spans_lines(const struct bfs_framer *framer, const struct bfs_record *record)
{
    struct bfs_slice text = whole_text(framer, record);
    return find_line_end(framer, text, 0) < text.size;
}

/* Whether the line that starts `rest` belongs to the pretty-printed object above it. */
static bool is_inside_object(const struct bfs_framer *framer, struct bfs_slice rest)
{
    size_t indent = 0;
    while (indent < rest.size && (rest.data[indent] == ' ' || rest.data[indent] == '\t'))
        indent++;
    return indent == rest.size || indent > framer->indent_bytes || rest.data[indent] == '}' ||
           bfs_is_space(rest.data[indent]);
}

/* Has `rest`, the end of the last record, come before the input. */
static int unread(struct bfs_framer *framer, struct bfs_slice rest, struct bfs_err *err)
{
    if (framer->is_last_in_input) {
        framer->input.size += (size_t)(framer->input.data - rest.data);
        framer->input.data = rest.data;
        return 0;
    }
    /* The tail fills only when the input is used up, so any earlier lines have been read again. */
    assert(framer->later_input.size == 0);
    bfs_buffer_clear(&framer->reread);
    bfs_buffer_put(&framer->reread, rest.data, rest.size);
    bfs_buffer_put(&framer->reread, &framer->last_line_end, framer->last_line_end != '\0');
    framer->later_input = framer->input;
    framer->input = bfs_buffer_slice(&framer->reread);
    return bfs_buffer_check(&framer->reread, err);
}

int bfs_framer_resync(struct bfs_framer *framer, struct bfs_record *record, struct bfs_err *err)
{
    struct bfs_slice text = whole_text(framer, record);
    size_t end = find_line_end(framer, text, 0);
    uint64_t kept_lines = 1;
    bool is_pretty = framer->framing == BFS_FRAMING_JSON &&
                     bfs_slice_is_word(bfs_slice_trim((struct bfs_slice){ text.data, end }), "{");
    while (
        is_pretty && end < text.size &&
        is_inside_object(framer, (struct bfs_slice){ text.data + end + 1, text.size - end - 1 })) {
        end = find_line_end(framer, text, end + 1);
        kept_lines++;
    }
    if (end == text.size)
        return 0;

    end_record(framer);
    framer->nesting = (struct bfs_nesting){ 0 };
    framer->rereads = record->line < framer->reread_end_line ? framer->rereads + 1 : 1;
    framer->reread_end_line = BFS_MAX(framer->reread_end_line, framer->lines_before);
    framer->lines_before = record->line - 1 + kept_lines;
    framer->after_return = text.data[end] == '\r';
    record->text.size = end - (end > 0 && text.data[end - 1] == '\r');
    const char *rest = text.data + end + 1;
    return unread(
        framer, (struct bfs_slice){ rest, (size_t)(framer->last.data + framer->last.size - rest) },
        err);
}

void bfs_framer_note_gap(struct bfs_framer *framer)
{
    assert(framer->tail.size == 0);
    framer->place = BFS_PLACE_LINE;
    framer->follows_gap = true;
}

struct bfs_framer bfs_framer_look_ahead(const struct bfs_framer *framer)
{
    struct bfs_framer ahead = *framer;
    ahead.input.size = BFS_MIN(ahead.input.size, BFS_CHUNK_BYTES);
    ahead.finished = true;
    ahead.framing = BFS_FRAMING_QUOTED;
    ahead.tail = (struct bfs_buffer){ 0 };
    ahead.joined = (struct bfs_buffer){ 0 };
    ahead.reread = (struct bfs_buffer){ 0 };
    ahead.checkpoint_tail = (struct bfs_buffer){ 0 };
    ahead.checkpoint_bytes = 0;
    return ahead;
}

int bfs_framer_roll_back(struct bfs_framer *framer, const struct bfs_framer *checkpoint,
                         struct bfs_err *err)
{
    copy_checkpoint_tail(framer);
    struct bfs_buffer tail = framer->checkpoint_tail;
    framer->checkpoint_tail = (struct bfs_buffer){ 0 };
    bfs_framer_free(framer);
    assert(tail.failed || tail.size == checkpoint->tail.size);
    *framer = *checkpoint;
    framer->tail = tail;
    return bfs_buffer_check(&tail, err);
}

void bfs_framer_rest(struct bfs_framer *framer)
{
    bfs_buffer_free(&framer->joined);
    bfs_buffer_free(&framer->reread);
    if (framer->tail.size == 0)
        bfs_buffer_free(&framer->tail);
}

void bfs_framer_free(struct bfs_framer *framer)
{
    bfs_buffer_free(&framer->joined);
    bfs_buffer_free(&framer->reread);
    bfs_buffer_free(&framer->tail);
    bfs_buffer_free(&framer->checkpoint_tail);
}

struct bfs_slice bfs_framer_tail(const struct bfs_framer *framer)
{
    return strip(framer, bfs_buffer_slice(&framer->tail));
}
