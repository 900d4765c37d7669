#include "layout/text/delimited.h"

#include <inttypes.h>

#include "layout/text/digits.h"

/* Lists, after the first `width` columns, those that are not among them. */
static int list_absent_columns(struct bfs_delimited *reader, struct bfs_err *err)
{
    size_t count = reader->target->schema->count;
    bool *present = calloc(count, sizeof(*present));
    if (present == NULL)
        return bfs_err_memory(err);
    for (size_t i = 0; i < reader->width; i++)
        present[reader->columns[i]] = true;
    size_t listed = reader->width;
    for (uint32_t i = 0; i < count; i++) {
        if (!present[i])
            reader->columns[listed++] = i;
    }
    free(present);
    return 0;
}

static void map_by_position(struct bfs_delimited *reader, size_t width)
{
    size_t count = reader->target->schema->count;
    size_t given = 0;
    size_t absent = width;
    for (uint32_t i = 0; i < count; i++) {
        bool left_out = width < count && bfs_target_preset(reader->target, i) != NULL;
        reader->columns[left_out ? absent++ : given++] = i;
    }
}

/* Maps the cells just split as the header. A fault in it is remembered. */
static int map_by_header(struct bfs_delimited *reader, struct bfs_err *err)
{
    free(reader->header_fault);
    reader->header_fault = NULL;
    reader->width = reader->split.cells.count;
    if (bfs_header_map(reader->target->schema, &reader->split, reader->columns, err) == 0)
        return list_absent_columns(reader, err);
    reader->header_fault = malloc(sizeof(*reader->header_fault));
    if (reader->header_fault == NULL)
        return bfs_err_memory(err);
    *reader->header_fault = *err;
    return -EINVAL;
}

static int take_header(struct bfs_delimited *reader, const struct bfs_record *record,
                       struct bfs_err *err)
{
    reader->header_line = record->line;
    bfs_buffer_clear(&reader->header);
    bfs_buffer_put(&reader->header, record->text.data, record->text.size);
    if (reader->header.failed)
        return bfs_err_memory(err);
    int rc = map_by_header(reader, err);
    if (rc == -EINVAL)
        bfs_err_wrap(err, "this line looks like a header (if it is a row, put a header above it "
                          "or write it as JSON)");
    return rc;
}

int bfs_delimited_configure(struct bfs_delimited *reader, const struct bfs_target *target,
                            struct bfs_err *err)
{
    const struct bfs_schema *schema = target->schema;
    reader->target = target;
    free(reader->columns);
    reader->columns = calloc(schema->count, sizeof(*reader->columns));
    if (reader->columns == NULL)
        return bfs_err_memory(err);
    bfs_header_filter_init(&reader->filter, schema);
    reader->free_width = 0;
    for (size_t i = 0; i < schema->count; i++)
        reader->free_width += bfs_target_preset(target, i) == NULL;

    if (reader->header_line == 0) {
        if (reader->width != schema->count && reader->width != reader->free_width)
            reader->width = 0;
        if (reader->width > 0)
            map_by_position(reader, reader->width);
        return 0;
    }
    struct bfs_slice header = bfs_buffer_slice(&reader->header);
    int rc = bfs_split_record(&reader->split, header, reader->delimiter, err);
    if (rc == 0)
        rc = map_by_header(reader, err);
    return rc == -EINVAL ? 0 : rc;
}

void bfs_delimited_free(struct bfs_delimited *reader)
{
    free(reader->columns);
    free(reader->header_fault);
    bfs_buffer_free(&reader->header);
    bfs_split_free(&reader->split);
    *reader = (struct bfs_delimited){ 0 };
}

bool bfs_delimited_takes_empty_lines(const struct bfs_delimited *reader)
{
    const struct bfs_schema *schema = reader->target->schema;
    if (reader->width == 0)
        return schema->count == 1 && !schema->fields[0].not_null;
    return reader->width == 1 && reader->header_fault == NULL &&
           !schema->fields[reader->columns[0]].not_null;
}

/* Fills the row from the cells just split, whose columns are mapped. */
static inline int fill_row(const struct bfs_delimited *reader, struct bfs_batch *batch,
                           struct bfs_err *err)
{
    const struct bfs_split *split = &reader->split;
    size_t width = split->cells.count;
    for (size_t i = 0; i < width; i++) {
        const struct bfs_split_cell *cell = &split->cells.items[i];
        int rc = bfs_target_set_text(batch, reader->columns[i], cell->text, cell->quoted,
                                     split->within, err);
        if (rc < 0)
            return rc;
    }
    for (size_t i = width; i < batch->schema->count; i++) {
        int rc = bfs_target_set_absent(reader->target, batch, reader->columns[i], err);
        if (rc < 0)
            return rc;
    }
    return 1;
}

static int refuse_width(const struct bfs_delimited *reader, struct bfs_slice text,
                        struct bfs_err *err)
{
    size_t found = reader->split.cells.count;
    size_t count = reader->target->schema->count;
    bfs_err_format(err, "'%s' has %zu cell%s, but ", bfs_show(text).text, found,
                   found == 1 ? "" : "s");
    if (reader->header_line > 0)
        bfs_err_append(err, "the header has %zu", reader->width);
    else if (reader->width > 0 && reader->free_width < count)
        bfs_err_append(err, "the rows before it have %zu", reader->width);
    else if (reader->free_width < count)
        bfs_err_append(err, "a row has %zu, or %zu with the partition's", reader->free_width,
                       count);
    else
        bfs_err_append(err, "the table has %zu column%s", count, count == 1 ? "" : "s");
    bfs_err_append(err, "; give one for each column, and quote any that holds the delimiter");
    return -EINVAL;
}

/* The delimiters that a record may have while none is settled. Those it lacks are left out, but
 * for the comma, which a row of one cell is taken to have. */
struct candidates {
    char delimiters[sizeof(BFS_DELIMITERS)];
    size_t count;
};

static struct candidates candidates_for(const struct bfs_delimited *reader, struct bfs_slice text)
{
    if (reader->delimiter != '\0')
        return (struct candidates){ { reader->delimiter }, 1 };
    struct candidates candidates = { 0 };
    for (const char *delimiter = BFS_DELIMITERS; *delimiter != '\0'; delimiter++) {
        if (*delimiter == ',' || memchr(text.data, *delimiter, text.size) != NULL)
            candidates.delimiters[candidates.count++] = *delimiter;
    }
    return candidates;
}

/* Gives the delimiter under which text is most like a header, or NUL if it is a row. */
static int find_header_delimiter(struct bfs_delimited *reader, struct bfs_slice text, char *found,
                                 struct bfs_err *err)
{
    struct candidates candidates = candidates_for(reader, text);
    enum bfs_likeness best = BFS_LIKE_DATA;
    *found = '\0';
    for (size_t i = 0; i < candidates.count; i++) {
        int rc = bfs_split_record(&reader->split, text, candidates.delimiters[i], err);
        if (rc == -ENOMEM)
            return rc;
        enum bfs_likeness likeness =
            rc == 0 ? bfs_header_judge(reader->target->schema, &reader->split) : BFS_LIKE_DATA;
        if (likeness > best) {
            best = likeness;
            *found = candidates.delimiters[i];
        }
    }
    return 0;
}

bool bfs_delimited_is_header(struct bfs_delimited *reader, struct bfs_slice text)
{
    char delimiter;
    struct bfs_err unused;
    return find_header_delimiter(reader, text, &delimiter, &unused) == 0 && delimiter != '\0';
}

/* How well a record reads as a row under one delimiter, from worst to best. */
enum fit {
    FIT_UNSPLIT,
    FIT_ONE_CELL_OF_MANY,
    FIT_BAD_QUOTING,
    FIT_RAGGED,
    FIT_BAD_VALUE,
    FIT_ONE_CELL,
    FIT_STRAY_QUOTES,
    FIT_WELL,
};

/* Returns what reading the row by position returns. */
static int try_row(struct bfs_delimited *reader, struct bfs_slice text, char delimiter,
                   struct bfs_batch *batch, enum fit *fit, struct bfs_err *err)
{
    *fit = FIT_BAD_QUOTING;
    int rc = bfs_split_record(&reader->split, text, delimiter, err);
    if (rc < 0)
        return rc;
    size_t width = reader->split.cells.count;
    if (width != reader->target->schema->count && width != reader->free_width) {
        *fit = width == 1 ? FIT_ONE_CELL_OF_MANY : FIT_RAGGED;
        return refuse_width(reader, text, err);
    }
    map_by_position(reader, width);
    rc = fill_row(reader, batch, err);
    if (rc < 0)
        *fit = FIT_BAD_VALUE;
    else if (width == 1)
        *fit = delimiter == ',' || reader->forced ? FIT_ONE_CELL : FIT_UNSPLIT;
    else
        *fit = reader->split.has_stray_quote ? FIT_STRAY_QUOTES : FIT_WELL;
    return rc;
}

static int refuse_ambiguity(struct bfs_slice text, char one, char other, struct bfs_err *err)
{
    return bfs_err_set(err, -EINVAL,
                       "'%s' could be cut into cells at '%c' or at '%c'; put a header above "
                       "it, quote the cell, or write to _append.csv or _append.tsv",
                       bfs_show(text).text, one, other);
}

/* Whether the first comma may belong to a number, as in "1,5;Bonn". */
static bool has_decimal_comma(struct bfs_slice text)
{
    const char *comma = memchr(text.data, ',', text.size);
    return comma != NULL && comma > text.data && comma + 1 < text.data + text.size &&
           bfs_is_digit(comma[-1]) && bfs_is_digit(comma[1]);
}

/* Reads a row by position, under the one delimiter that makes it a good row. */
static int read_first_row(struct bfs_delimited *reader, struct bfs_slice text,
                          struct bfs_batch *batch, struct bfs_err *err)
{
    struct candidates candidates = candidates_for(reader, text);
    enum fit best = FIT_UNSPLIT;
    char chosen = candidates.delimiters[0];
    char rival = '\0';
    for (size_t i = 0; candidates.count > 1 && i < candidates.count; i++) {
        enum fit fit;
        if (try_row(reader, text, candidates.delimiters[i], batch, &fit, err) == -ENOMEM)
            return -ENOMEM;
        bool spoilt_by_comma = fit == FIT_BAD_VALUE && chosen == ',' && has_decimal_comma(text);
        if (fit == best || spoilt_by_comma)
            rival = candidates.delimiters[i];
        if (fit > best) {
            best = fit;
            chosen = candidates.delimiters[i];
            rival = '\0';
        }
    }
    if (best > FIT_ONE_CELL && rival != '\0')
        return refuse_ambiguity(text, chosen, rival, err);
    int rc = try_row(reader, text, chosen, batch, &best, err);
    if (rc > 0) {
        reader->delimiter = chosen;
        reader->width = reader->split.cells.count;
    }
    return rc;
}

static int read_first(struct bfs_delimited *reader, const struct bfs_record *record,
                      struct bfs_batch *batch, struct bfs_err *err)
{
    char delimiter;
    int rc = find_header_delimiter(reader, record->text, &delimiter, err);
    if (rc < 0)
        return rc;
    if (delimiter == '\0')
        return read_first_row(reader, record->text, batch, err);
    reader->delimiter = delimiter;
    rc = bfs_split_record(&reader->split, record->text, delimiter, err);
    return rc < 0 ? rc : take_header(reader, record, err);
}

/* Past the first line, a lone word is a header only if it repeats the header exactly. */
static bool is_later_header(const struct bfs_delimited *reader, struct bfs_slice text)
{
    const struct bfs_split *split = &reader->split;
    if (split->cells.count == 1)
        return bfs_slice_equal(text, bfs_buffer_slice(&reader->header));
    return bfs_header_is_evident(reader->target->schema, split);
}

int bfs_delimited_read(struct bfs_delimited *reader, const struct bfs_record *record,
                       struct bfs_batch *batch, struct bfs_err *err)
{
    if (reader->width == 0)
        return read_first(reader, record, batch, err);
    int rc = bfs_split_record(&reader->split, record->text, reader->delimiter, err);
    if (rc < 0)
        return rc;
    if (bfs_header_filter_passes(&reader->filter, &reader->split) &&
        is_later_header(reader, record->text))
        return take_header(reader, record, err);
    if (reader->header_fault != NULL)
        return bfs_err_set(err, -EINVAL, "the header on line %" PRIu64 " cannot be used: %s",
                           reader->header_line, reader->header_fault->text);
    if (reader->split.cells.count != reader->width)
        return refuse_width(reader, record->text, err);
    return fill_row(reader, batch, err);
}
