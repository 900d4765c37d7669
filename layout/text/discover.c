#include "layout/text/discover.h"

#include <inttypes.h>

#include "layout/base/limits.h"
#include "layout/text/header.h"
#include "layout/text/json.h"
#include "layout/text/sniff.h"
#include "layout/text/stream.h"
#include "layout/text/survey.h"

struct member {
    struct bfs_slice key; /* with its escapes */
    struct bfs_slice value;
};

struct bfs_discovery {
    const struct bfs_input_options *options;
    const struct bfs_discovery_sink *sink;
    struct bfs_stream stream;
    BFS_ARRAY(struct bfs_buffer) names; /* of the columns announced */

    struct bfs_survey survey;
    struct bfs_split split;
    BFS_ARRAY(int) columns; /* of each cell, or -1 under no name; empty until the header */
    size_t named_width;

    BFS_ARRAY(struct member) members;
    struct bfs_buffer unescaped;
};

/* The column of a name, or -1. The search starts at the likeliest. */
static int find_column(const struct bfs_discovery *discovery, struct bfs_slice name,
                       size_t likeliest)
{
    for (size_t i = 0; i < discovery->names.count; i++) {
        size_t column = (likeliest + i) % discovery->names.count;
        const struct bfs_buffer *known = &discovery->names.items[column];
        if (known->size == name.size && bfs_slice_is_word(name, known->data))
            return (int)column;
    }
    return -1;
}

/* Returns the new column. */
static int announce(struct bfs_discovery *discovery, struct bfs_slice name, struct bfs_err *err)
{
    if (discovery->names.count == BFS_MAX_COLUMNS)
        return bfs_err_set(err, -EINVAL, "the input has more names than the limit of %d columns",
                           BFS_MAX_COLUMNS);
    struct bfs_buffer copy = { 0 };
    bfs_buffer_put(&copy, name.data, name.size);
    if (bfs_buffer_terminate(&copy) == NULL || !BFS_PUSH(&discovery->names, copy)) {
        bfs_buffer_free(&copy);
        return bfs_err_memory(err);
    }
    int rc = discovery->sink->column(discovery->sink->context, name, err);
    return rc < 0 ? rc : (int)discovery->names.count - 1;
}

/* Returns 1 with the object's members listed, or 0 if text is no object. */
static int list_members(struct bfs_discovery *discovery, struct bfs_slice text, struct bfs_err *err)
{
    struct bfs_json_reader json = { text, 0 };
    discovery->members.count = 0;
    if (!bfs_json_take(&json, '{'))
        return 0;
    do {
        struct member member;
        if (bfs_json_peek(&json) != '"' || bfs_json_take_string(&json, &member.key, err) < 0 ||
            !bfs_json_take(&json, ':') ||
            bfs_json_take_lenient_value(&json, &member.value, err) < 0)
            return 0;
        if (discovery->members.count > BFS_MAX_COLUMNS)
            return 1;
        if (!BFS_PUSH(&discovery->members, member))
            return bfs_err_memory(err);
    } while (bfs_json_take(&json, ','));
    return bfs_json_take(&json, '}') && bfs_json_expect_end(&json, err) == 0;
}

static enum bfs_found_kind kind_of(struct bfs_slice value)
{
    switch (value.data[0]) {
    case '"':
        return BFS_FOUND_JSON_STRING;
    case '{':
    case '[':
        return BFS_FOUND_JSON_NESTED;
    case 't':
    case 'f':
        return BFS_FOUND_JSON_BOOLEAN;
    case 'n':
        return BFS_FOUND_JSON_NULL;
    default:
        return BFS_FOUND_JSON_NUMBER;
    }
}

static int read_object(struct bfs_discovery *discovery, const struct bfs_record *record,
                       struct bfs_err *err)
{
    int rc = list_members(discovery, record->text, err);
    if (rc <= 0)
        return rc;
    char *room = bfs_buffer_reserve(&discovery->unescaped, record->text.size);
    if (room == NULL)
        return bfs_err_memory(err);
    int column = -1;
    for (size_t i = 0; rc >= 0 && i < discovery->members.count; i++) {
        struct member member = discovery->members.items[i];
        struct bfs_slice name = { room, bfs_json_unescape(member.key, room) };
        column = find_column(discovery, name, (size_t)column + 1);
        if (column < 0)
            column = announce(discovery, name, err);
        if (column < 0)
            return column;
        struct bfs_found_cell cell = { (size_t)column, kind_of(member.value), member.value, '\0',
                                       record->line };
        if (cell.kind == BFS_FOUND_JSON_STRING) {
            struct bfs_slice contents = { member.value.data + 1, member.value.size - 2 };
            cell.text = (struct bfs_slice){ room, bfs_json_unescape(contents, room) };
        }
        rc = discovery->sink->cell(discovery->sink->context, &cell, err);
    }
    return rc;
}

static bool is_year(struct bfs_slice name)
{
    return name.size == 4 && (memcmp(name.data, "19", 2) == 0 || memcmp(name.data, "20", 2) == 0);
}

/* A number is no name, but for years after a first column that has one. */
static int check_is_header(const struct bfs_split *split, const struct bfs_record *record,
                           struct bfs_err *err)
{
    for (size_t i = 0; i < split->cells.count; i++) {
        struct bfs_slice name = bfs_header_name(&split->cells.items[i]);
        if (bfs_header_is_numeric(name) && (i == 0 || !is_year(name)))
            return bfs_err_set(err, -EINVAL,
                               "line %" PRIu64 ", '%s', may be a row rather than a header; set "
                               "input.header to present or absent",
                               record->line, bfs_show(record->text).text);
    }
    return 0;
}

static int name_columns(struct bfs_discovery *discovery, struct bfs_err *err)
{
    const struct bfs_split *split = &discovery->split;
    for (size_t i = 0; i < split->cells.count; i++) {
        struct bfs_default_name numbered = bfs_header_default_name(i);
        struct bfs_slice name = discovery->options->header == BFS_HEADER_ABSENT
                                    ? bfs_slice_of(numbered.text)
                                    : bfs_header_name(&split->cells.items[i]);
        int column = name.size == 0 ? -1 : announce(discovery, name, err);
        if (name.size > 0 && column < 0)
            return column;
        if (!BFS_PUSH(&discovery->columns, column))
            return bfs_err_memory(err);
        if (name.size > 0)
            discovery->named_width = i + 1;
    }
    return 0;
}

/* Takes the cells just split as a header if each names a different known column. */
static bool take_later_header(struct bfs_discovery *discovery)
{
    const struct bfs_split *split = &discovery->split;
    size_t count = BFS_MIN(split->cells.count, discovery->columns.count);
    int columns[BFS_MAX_COLUMNS + 1];
    size_t names = 0;
    for (size_t i = 0; i < count && i < BFS_COUNT(columns); i++) {
        struct bfs_slice name = bfs_header_name(&split->cells.items[i]);
        columns[i] = name.size == 0 ? -1 : find_column(discovery, name, i);
        if (name.size > 0 && (columns[i] < 0 || (i > 0 && columns[i] == columns[i - 1])))
            return false;
        names += name.size > 0;
    }
    if (names != discovery->names.count || count > BFS_COUNT(columns))
        return false;
    memcpy(discovery->columns.items, columns, count * sizeof(columns[0]));
    return true;
}

static int give_cells(struct bfs_discovery *discovery, uint64_t line, struct bfs_err *err)
{
    const struct bfs_split *split = &discovery->split;
    size_t width = BFS_MIN(split->cells.count, discovery->columns.count);
    if (width < discovery->named_width || !bfs_split_is_empty_from(split, width) ||
        bfs_split_is_empty_from(split, 0))
        return 0;
    int rc = 0;
    for (size_t i = 0; rc >= 0 && i < width; i++) {
        const struct bfs_split_cell *given = &split->cells.items[i];
        int *column = &discovery->columns.items[i];
        if (*column < 0 && given->text.size == 0)
            continue;
        if (*column < 0) /* only now, since a spreadsheet's empty margin is no column */
            *column = announce(discovery, bfs_slice_of(bfs_header_default_name(i).text), err);
        if (*column < 0)
            return *column;
        struct bfs_found_cell cell = { (size_t)discovery->columns.items[i],
                                       given->quoted ? BFS_FOUND_QUOTED : BFS_FOUND_BARE,
                                       given->text, discovery->survey.delimiter, line };
        rc = discovery->sink->cell(discovery->sink->context, &cell, err);
    }
    return rc;
}

static int read_header(struct bfs_discovery *discovery, const struct bfs_record *record,
                       struct bfs_err *err)
{
    struct bfs_framer *framer = &discovery->stream.framer;
    struct bfs_split *split = &discovery->split;
    enum bfs_header_rule rule = discovery->options->header;
    framer->framing = BFS_FRAMING_QUOTED;
    framer->delimiter = discovery->survey.delimiter;
    int rc = bfs_split_record(split, record->text, framer->delimiter, err);
    if (rc == 0 && rule != BFS_HEADER_ABSENT && bfs_header_shape(split).spaced) {
        framer->spaced = true;
        split->spaced = true;
        rc = bfs_split_record(split, record->text, framer->delimiter, err);
    }
    if (rc < 0)
        bfs_err_wrap(err, "line %" PRIu64, record->line);
    if (rc == 0 && rule == BFS_HEADER_AUTO)
        rc = check_is_header(split, record, err);
    if (rc == 0)
        rc = name_columns(discovery, err);
    return rc == 0 && rule == BFS_HEADER_ABSENT ? give_cells(discovery, record->line, err) : rc;
}

static int read_opening(struct bfs_discovery *discovery, const struct bfs_record *record,
                        struct bfs_err *err)
{
    struct bfs_survey *survey = &discovery->survey;
    struct bfs_framer *framer = &discovery->stream.framer;
    if (bfs_split_is_bare(record->text) || bfs_sniff_separator(record->text, &survey->delimiter))
        return 0;
    if (survey->header_line == 0 && bfs_sniff_is_json(record->text)) {
        framer->framing = BFS_FRAMING_JSON;
        return read_object(discovery, record, err);
    }
    if (survey->header_line == 0) {
        int rc = bfs_survey_take(survey, framer, record, discovery->options->header, err);
        if (rc < 0)
            return rc;
    }
    return record->line < survey->header_line ? 0 : read_header(discovery, record, err);
}

static int read_record(struct bfs_discovery *discovery, const struct bfs_record *record,
                       struct bfs_err *err)
{
    if (record->oversize && discovery->names.count == 0)
        return bfs_err_set(err, -EINVAL,
                           "line %" PRIu64 " is longer than the limit of %d MiB; split it, or "
                           "check its line ends",
                           record->line, BFS_MAX_ROW_BYTES >> 20);
    if (record->oversize)
        return 0;
    if (discovery->stream.framer.framing == BFS_FRAMING_JSON)
        return read_object(discovery, record, err);
    if (discovery->columns.count == 0)
        return read_opening(discovery, record, err);
    int rc = bfs_split_record(&discovery->split, record->text, discovery->survey.delimiter, err);
    if (rc < 0)
        return rc == -EINVAL ? 0 : rc;
    if (discovery->options->header != BFS_HEADER_ABSENT && take_later_header(discovery))
        return 0;
    return give_cells(discovery, record->line, err);
}

static int read_records(struct bfs_discovery *discovery, struct bfs_err *err)
{
    for (;;) {
        struct bfs_record record;
        int rc = bfs_framer_next(&discovery->stream.framer, &record, err);
        if (rc > 0 && !(record.unended && bfs_stream_unfinished(&discovery->stream) != NULL))
            rc = read_record(discovery, &record, err);
        else if (rc == 0 && (rc = bfs_stream_refill(&discovery->stream, err)) == 0)
            return 0;
        if (rc < 0)
            return rc;
    }
}

int bfs_discovery_create(const struct bfs_input_options *options,
                         const struct bfs_discovery_sink *sink, struct bfs_discovery **out,
                         struct bfs_err *err)
{
    struct bfs_discovery *discovery = calloc(1, sizeof(*discovery));
    *out = discovery;
    if (discovery == NULL)
        return bfs_err_memory(err);
    discovery->options = options;
    discovery->sink = sink;
    discovery->survey.delimiter = bfs_sniff_delimiter_of(options);
    discovery->stream.framer.framing = BFS_FRAMING_EITHER;
    discovery->stream.framer.delimiter = discovery->survey.delimiter;
    bfs_stream_configure(&discovery->stream, options->encoding, false);
    return 0;
}

int bfs_discovery_feed(struct bfs_discovery *discovery, struct bfs_slice bytes, struct bfs_err *err)
{
    bfs_stream_feed(&discovery->stream, bytes);
    return read_records(discovery, err);
}

int bfs_discovery_finish(struct bfs_discovery *discovery, struct bfs_err *err)
{
    bfs_stream_finish(&discovery->stream);
    return read_records(discovery, err);
}

void bfs_discovery_free(struct bfs_discovery *discovery)
{
    if (discovery == NULL)
        return;
    for (size_t i = 0; i < discovery->names.count; i++)
        bfs_buffer_free(&discovery->names.items[i]);
    free(discovery->names.items);
    free(discovery->columns.items);
    free(discovery->members.items);
    bfs_buffer_free(&discovery->unescaped);
    bfs_split_free(&discovery->split);
    bfs_stream_free(&discovery->stream);
    free(discovery);
}
