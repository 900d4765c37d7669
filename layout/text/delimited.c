#include "layout/text/delimited.h"

#include <inttypes.h>

#include "layout/text/mapping.h"
#include "layout/text/novelty.h"
#include "layout/text/opening.h"
#include "layout/text/sniff.h"

int bfs_delimited_configure(struct bfs_delimited *reader, struct bfs_target *target,
                            const struct bfs_schema *former, struct bfs_err *err)
{
    const struct bfs_schema *schema = target->schema;
    reader->target = target;
    bfs_header_filter_init(&reader->filter, schema);
    reader->free_width = 0;
    for (size_t i = 0; i < schema->count; i++)
        reader->free_width += bfs_target_preset(target, i) == NULL;
    if (reader->width == 0 && target->options.delimiter != BFS_DELIMITER_AUTO) {
        reader->delimiter = bfs_sniff_delimiter_of(&target->options);
        reader->forced = true;
    }

    bool carries = reader->width > 0 && reader->header_fault == NULL && former != NULL &&
                   bfs_schema_related(former, schema) && (former != schema || reader->carried);
    if (reader->header_line == 0) {
        if (carries)
            return bfs_mapping_carry(reader, former, err);
        reader->carried = false;
        if (reader->width != schema->count && reader->width != reader->free_width) {
            reader->width = 0;
            reader->row_width = 0;
        }
        return reader->width > 0 ? bfs_mapping_by_position(reader, reader->width, err) : 0;
    }
    if (reader->header.size == 0)
        return 0;
    reader->split.spaced = false;
    int rc =
        bfs_split_record(&reader->split, bfs_buffer_slice(&reader->header), reader->delimiter, err);
    if (rc == 0)
        rc = carries ? bfs_mapping_carry(reader, former, err) : bfs_mapping_by_header(reader, err);
    if (reader->row_width < reader->width)
        reader->row_width = 0;
    return rc == -EINVAL ? 0 : rc;
}

void bfs_delimited_free(struct bfs_delimited *reader)
{
    free(reader->columns);
    free(reader->header_fault);
    bfs_novelty_forget(&reader->new_columns);
    bfs_buffer_free(&reader->header);
    bfs_split_free(&reader->split);
    *reader = (struct bfs_delimited){ 0 };
}

bool bfs_delimited_takes_empty_lines(const struct bfs_delimited *reader)
{
    const struct bfs_schema *schema = reader->target->schema;
    if (reader->width == 0)
        return schema->count == 1 && !schema->fields[0].not_null &&
               reader->target->options.header != BFS_HEADER_PRESENT;
    return reader->width == 1 && reader->header_width <= 1 && reader->header_fault == NULL &&
           (reader->columns[0] >= BFS_CELL_IGNORED || !schema->fields[reader->columns[0]].not_null);
}

bool bfs_delimited_is_header(struct bfs_delimited *reader, struct bfs_slice text)
{
    char delimiter;
    struct bfs_err unused;
    return bfs_sniff_separator(text, &delimiter) ||
           (reader->target->options.header != BFS_HEADER_ABSENT &&
            bfs_opening_judge(reader, text, &delimiter, &unused) > BFS_LIKE_DATA);
}

/* Whether the cells just split could be names, though not the table's: they are as many as a row
 * has, none is a number, and a row would have something other than text. */
static bool may_be_foreign_header(const struct bfs_delimited *reader)
{
    const struct bfs_schema *schema = reader->target->schema;
    struct bfs_shape shape = bfs_header_shape(&reader->split);
    bool fits = shape.width == reader->free_width || shape.reach == reader->free_width ||
                shape.width == schema->count || shape.reach == schema->count;
    if (!fits || shape.numbers > 0 || shape.filled < 2 || 2 * shape.filled <= shape.reach)
        return false;
    for (size_t i = 0; i < schema->count; i++) {
        if (schema->fields[i].type.kind != BFS_STRING)
            return true;
    }
    return false;
}

/* Returns 1 with a delimiter under which a line that is no good row may be a header, or else 0.
 * Among rows, only one with two of the table's names and no number may. */
static int find_suspect(struct bfs_delimited *reader, struct bfs_slice text, char *delimiter,
                        struct bfs_err *err)
{
    const struct bfs_schema *schema = reader->target->schema;
    struct bfs_candidates candidates = bfs_opening_candidates(reader, text);
    for (size_t i = 0; i < candidates.count; i++) {
        *delimiter = candidates.delimiters[i];
        int rc = bfs_split_roughly(&reader->split, text, *delimiter, err);
        if (rc == -ENOMEM)
            return rc;
        if (rc < 0)
            continue;
        if (reader->width == 0 && (may_be_foreign_header(reader) ||
                                   bfs_header_judge(schema, &reader->split, false) > BFS_LIKE_DATA))
            return 1;
        if (bfs_header_shape(&reader->split).numbers == 0 &&
            bfs_header_count_names(schema, &reader->split) > 1)
            return 1;
    }
    return 0;
}

int bfs_delimited_suspect(struct bfs_delimited *reader, const struct bfs_record *record,
                          struct bfs_err *err)
{
    enum bfs_header_rule rule = reader->target->options.header;
    if (rule == BFS_HEADER_ABSENT)
        return -EINVAL;
    char delimiter = reader->delimiter;
    struct bfs_err trouble;
    int rc = find_suspect(reader, record->text, &delimiter, &trouble);
    if (rc < 0)
        return bfs_err_memory(err);
    if (rc == 0 && (reader->width > 0 || rule == BFS_HEADER_AUTO))
        return -EINVAL;
    if (reader->width > 0 && !record->oversize)
        return bfs_mapping_take_header(reader, record, delimiter, err);

    reader->delimiter = delimiter;
    reader->header_line = record->line;
    reader->width = BFS_MAX(reader->width, 1);
    bfs_buffer_clear(&reader->header);
    bfs_err_append(err, " (this line may be a header; if so, give it the table's column names, and "
                        "if not, set input.header=absent)");
    return bfs_mapping_refuse_rows(reader, err);
}

/* Past the first line, a lone word is a header only if it repeats the header exactly. */
static inline bool is_later_header(const struct bfs_delimited *reader, struct bfs_slice text)
{
    const struct bfs_split *split = &reader->split;
    if (reader->target->options.header == BFS_HEADER_ABSENT)
        return false;
    if (text.size > 0 && bfs_slice_equal(text, bfs_buffer_slice(&reader->header)))
        return true;
    return split->cells.count > 1 && bfs_header_filter_passes(&reader->filter, split) &&
           bfs_header_is_evident(reader->target->schema, split);
}

/* A header that is repeated means what it did, though its columns may have other names by now. */
static bool keeps_meaning(const struct bfs_delimited *reader, struct bfs_slice header)
{
    return reader->carried && reader->header_fault == NULL &&
           bfs_slice_equal(header, bfs_buffer_slice(&reader->header));
}

/* The first good row settles how many trailing delimiters the others have. */
static bool has_right_width(const struct bfs_delimited *reader)
{
    size_t count = reader->split.cells.count;
    if (reader->row_width == 0)
        return count == reader->width || bfs_mapping_is_padded(reader, reader->width);
    return count == reader->row_width && bfs_split_is_empty_from(&reader->split, reader->width);
}

/* Under a header, a line of bare delimiters is how a spreadsheet saves an empty row. */
static inline bool is_spacing(const struct bfs_delimited *reader, struct bfs_slice text)
{
    const struct bfs_split *split = &reader->split;
    return split->cells.items[0].text.size == 0 && split->cells.count > 1 &&
           ((reader->header_line > 0 &&
             reader->target->options.empty_rows == BFS_EMPTY_ROWS_SKIP) ||
            split->cells.count != (reader->header_line > 0 ? reader->width : reader->row_width)) &&
           bfs_split_is_empty_from(split, 0) && bfs_split_is_bare(text);
}

static inline int read_row(struct bfs_delimited *reader, struct bfs_slice text,
                           struct bfs_batch *batch, struct bfs_err *err)
{
    if (reader->header_fault != NULL)
        return bfs_err_set(err, -EINVAL, "the header on line %" PRIu64 " cannot be used: %s",
                           reader->header_line, reader->header_fault->text);
    if (!has_right_width(reader))
        return bfs_mapping_refuse_width(reader, text, err);
    int rc = bfs_mapping_fill(reader, reader->width, batch, err);
    if (rc > 0)
        reader->row_width = reader->split.cells.count;
    return rc;
}

int bfs_delimited_read(struct bfs_delimited *reader, const struct bfs_framer *framer,
                       const struct bfs_record *record, struct bfs_batch *batch,
                       struct bfs_err *err)
{
    if (reader->width == 0)
        return bfs_opening_read(reader, framer, record, batch, err);
    int rc = bfs_mapping_split(reader, record->text, reader->delimiter, err);
    if (rc == 0 && is_later_header(reader, record->text))
        return keeps_meaning(reader, record->text)
                   ? 0
                   : bfs_mapping_take_header(reader, record, reader->delimiter, err);
    if (rc == 0 && is_spacing(reader, record->text))
        return 0;
    char separator;
    if (record->text.size == strlen("sep=;") && reader->header_line > 0 &&
        bfs_sniff_separator(record->text, &separator) && separator == reader->delimiter)
        return 0;
    if (rc == 0)
        rc = read_row(reader, record->text, batch, err);
    return rc == -EINVAL ? bfs_delimited_suspect(reader, record, err) : rc;
}
