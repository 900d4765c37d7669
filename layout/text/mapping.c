#include "layout/text/mapping.h"

#include "layout/text/novelty.h"

static int reserve_columns(struct bfs_delimited *reader, size_t width, struct bfs_err *err)
{
    uint32_t *columns =
        reallocarray(reader->columns, width + reader->target->schema->count, sizeof(*columns));
    if (columns == NULL)
        return bfs_err_memory(err);
    reader->columns = columns;
    return 0;
}

/* Lists, after the first `width` columns, those that are not among them. */
static int list_absent_columns(struct bfs_delimited *reader, struct bfs_err *err)
{
    size_t count = reader->target->schema->count;
    bool *present = calloc(count, sizeof(*present));
    if (present == NULL)
        return bfs_err_memory(err);
    for (size_t i = 0; i < reader->width; i++) {
        if (reader->columns[i] < count)
            present[reader->columns[i]] = true;
    }
    reader->absent_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!present[i])
            reader->columns[reader->width + reader->absent_count++] = i;
    }
    free(present);
    return 0;
}

int bfs_mapping_by_position(struct bfs_delimited *reader, size_t width, struct bfs_err *err)
{
    int rc = reserve_columns(reader, 0, err);
    size_t count = reader->target->schema->count;
    size_t given = 0;
    size_t absent = width;
    for (uint32_t i = 0; rc == 0 && i < count; i++) {
        bool left_out = width < count && bfs_target_preset(reader->target, i) != NULL;
        reader->columns[left_out ? absent++ : given++] = i;
    }
    reader->absent_count = count - width;
    return rc;
}

int bfs_mapping_refuse_rows(struct bfs_delimited *reader, struct bfs_err *err)
{
    if (reader->header_fault == NULL)
        reader->header_fault = malloc(sizeof(*reader->header_fault));
    if (reader->header_fault == NULL)
        return bfs_err_memory(err);
    *reader->header_fault = *err;
    return -EINVAL;
}

/* Cells have no types, so a header's new columns are STRING. */
static int list_new_columns(struct bfs_delimited *reader, struct bfs_err *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < reader->width; i++) {
        if (reader->columns[i] != BFS_CELL_NEW)
            continue;
        struct bfs_slice name = bfs_header_name(&reader->split.cells.items[i]);
        if (reader->target->options.header == BFS_HEADER_AUTO && bfs_header_is_numeric(name))
            return bfs_err_set(
                err, -EINVAL,
                "'%s' looks like a value; to make it a new column's name, set input.header=present",
                bfs_show(name).text);
        rc = bfs_novelty_note(&reader->new_columns, name, (struct bfs_type){ .kind = BFS_STRING },
                              err);
    }
    return rc;
}

static bool is_given(const struct bfs_delimited *reader, int column)
{
    for (size_t i = 0; i < reader->width; i++) {
        if (reader->columns[i] == (uint32_t)column)
            return true;
    }
    return false;
}

int bfs_mapping_carry(struct bfs_delimited *reader, const struct bfs_schema *former,
                      struct bfs_err *err)
{
    const struct bfs_schema *schema = reader->target->schema;
    int rc = reserve_columns(reader, reader->width, err);
    if (rc < 0)
        return rc;
    reader->carried = true;
    for (size_t i = 0; i < reader->width; i++) {
        if (reader->columns[i] >= BFS_CELL_IGNORED)
            continue;
        int column = bfs_schema_find_id(schema, former->fields[reader->columns[i]].id);
        reader->columns[i] = column < 0 ? BFS_CELL_IGNORED : (uint32_t)column;
    }
    for (size_t i = 0; i < reader->width; i++) {
        int column = reader->columns[i] == BFS_CELL_NEW
                         ? bfs_header_find(schema, &reader->split.cells.items[i])
                         : -1;
        if (column >= 0 && !is_given(reader, column))
            reader->columns[i] = (uint32_t)column;
    }
    bfs_novelty_forget(&reader->new_columns);
    rc = list_new_columns(reader, err);
    if (rc == -EINVAL)
        return bfs_mapping_refuse_rows(reader, err);
    return rc < 0 ? rc : list_absent_columns(reader, err);
}

int bfs_mapping_by_header(struct bfs_delimited *reader, struct bfs_err *err)
{
    bfs_novelty_forget(&reader->new_columns);
    reader->carried = false;
    free(reader->header_fault);
    reader->header_fault = NULL;
    reader->header_width = reader->split.cells.count;
    reader->width = BFS_MAX(bfs_header_shape(&reader->split).reach, 1);
    if (bfs_mapping_ignores_unknown(reader))
        reader->width = reader->header_width;
    int rc = reserve_columns(reader, reader->header_width, err);
    if (rc < 0)
        return rc;
    rc = bfs_header_map(reader->target->schema, &reader->split,
                        reader->target->options.unknown_fields, reader->columns, err);
    if (rc == 0)
        rc = list_new_columns(reader, err);
    if (rc == -ENOMEM)
        return rc;
    return rc == 0 ? list_absent_columns(reader, err) : bfs_mapping_refuse_rows(reader, err);
}

int bfs_mapping_take_header(struct bfs_delimited *reader, const struct bfs_record *record,
                            char delimiter, struct bfs_err *err)
{
    reader->delimiter = delimiter;
    reader->header_line = record->line;
    reader->row_width = 0;
    reader->spaced = false;
    bfs_buffer_clear(&reader->header);
    int rc = bfs_mapping_split(reader, record->text, delimiter, err);
    if (rc < 0) {
        reader->width = 1;
        return rc == -EINVAL ? bfs_mapping_refuse_rows(reader, err) : rc;
    }
    reader->spaced = bfs_header_shape(&reader->split).spaced;
    bfs_buffer_put(&reader->header, record->text.data, record->text.size);
    rc = reader->header.failed ? bfs_err_memory(err) : bfs_mapping_by_header(reader, err);
    if (rc == -EINVAL && reader->target->options.header == BFS_HEADER_AUTO)
        bfs_err_wrap(err, "this line looks like a header (if it is a row, put a header above it "
                          "or set input.header=absent)");
    return rc;
}

/* An unquoted delimiter in a value also makes one cell too many, and pushes a last NULL past the
 * end. A cell that starts with a space is the sign of that, and with no header, so is text that
 * could have moved from one STRING into the next. */
bool bfs_mapping_is_padded(const struct bfs_delimited *reader, size_t width)
{
    const struct bfs_split *split = &reader->split;
    if (split->cells.count <= width || !bfs_split_is_empty_from(split, width))
        return false;
    if (reader->header_line > 0 && split->cells.count <= reader->header_width)
        return true;
    for (size_t i = 1; i < width; i++) {
        const struct bfs_split_cell *cell = &split->cells.items[i];
        if (!cell->quoted && cell->text.size > 0 && cell->text.data[0] == ' ')
            return false;
    }
    const struct bfs_schema *schema = reader->target->schema;
    size_t strings = 0;
    for (size_t i = 0; i < schema->count; i++)
        strings += schema->fields[i].type.kind == BFS_STRING;
    bool ends_in_text = schema->fields[schema->count - 1].type.kind == BFS_STRING;
    return reader->header_line > 0 || (width > 1 && (!ends_in_text || strings == 1));
}

int bfs_mapping_check_unnamed(const struct bfs_delimited *reader, size_t cell, struct bfs_err *err)
{
    struct bfs_slice text = bfs_slice_trim(reader->split.cells.items[cell].text);
    if (reader->columns[cell] == BFS_CELL_CHANGE_TYPE)
        return bfs_change_type_parse(text, &reader->target->change, err);
    if (text.size == 0 || reader->columns[cell] != BFS_CELL_UNNAMED)
        return 0;
    return bfs_err_set(err, -EINVAL,
                       "cell %zu, '%s', has no name in the header; name its column, or set "
                       "input.unknown-fields=ignore",
                       cell + 1, bfs_show(text).text);
}

int bfs_mapping_refuse_width(const struct bfs_delimited *reader, struct bfs_slice text,
                             struct bfs_err *err)
{
    size_t found = reader->split.cells.count;
    size_t count = reader->target->schema->count;
    bfs_err_format(err, "'%s' has %zu cell%s, but ", bfs_show(text).text, found,
                   found == 1 ? "" : "s");
    size_t usual = reader->header_line > 0 ? reader->header_width : count;
    if (reader->row_width > 0 &&
        (reader->row_width != usual || (reader->header_line == 0 && reader->free_width < count)))
        bfs_err_append(err, "the rows before it have %zu", reader->row_width);
    else if (reader->header_line > 0)
        bfs_err_append(err, "the header has %zu", reader->header_width);
    else if (reader->free_width < count)
        bfs_err_append(err, "a row has %zu, or %zu with the partition's", reader->free_width,
                       count);
    else
        bfs_err_append(err, "the table has %zu column%s", count, count == 1 ? "" : "s");
    bfs_err_append(err, "; give one for each column, and quote any that holds the delimiter");
    if (count == 1 && reader->target->schema->fields[0].type.kind == BFS_STRING)
        bfs_err_append(err, ", or set format to text to keep whole lines");
    return -EINVAL;
}
