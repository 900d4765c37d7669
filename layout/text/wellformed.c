#include "layout/text/wellformed.h"

#include "layout/text/json.h"
#include "layout/text/mapping.h"

static bool is_json(struct bfs_slice text)
{
    struct bfs_json_reader reader = { text, 0 };
    struct bfs_slice value;
    struct bfs_err unused;
    return bfs_json_take_lenient_value(&reader, &value, &unused) == 0 &&
           bfs_json_expect_end(&reader, &unused) == 0;
}

static bool takes_line_breaks(const struct bfs_delimited *delimited, size_t cell)
{
    const struct bfs_schema *schema = delimited->target->schema;
    if (schema == NULL || delimited->header_fault != NULL)
        return true;
    size_t column = delimited->width == 0 ? cell : delimited->columns[cell];
    return column >= schema->count ||
           bfs_type_storage(schema->fields[column].type) == BFS_STORAGE_BYTES;
}

/* Whether it has a row's cells, and line breaks only in those that go to text. */
static bool has_shape_of_row(const struct bfs_delimited *delimited, struct bfs_slice text,
                             char delimiter)
{
    const struct bfs_schema *schema = delimited->target->schema; /* NULL while it is inferred */
    if (delimited->width == 0 && schema == NULL)
        return false;
    size_t width = delimited->width > 0 ? delimited->width : schema->count;
    struct bfs_split split = { 0 };
    struct bfs_dialect dialect =
        bfs_dialect_of(&delimited->target->options, delimiter, delimited->spaced);
    struct bfs_err unused;
    bool fits = bfs_split_record(&split, text, dialect, &unused) == 0 &&
                bfs_mapping_check_joined_lines(delimited, text, width, &unused) == 0 &&
                split.cells.count >= width && bfs_split_is_empty_from(&split, width);
    for (size_t i = 0; fits && i < width; i++) {
        struct bfs_slice cell = split.cells.items[i].text;
        fits = memchr(cell.data, '\n', cell.size) == NULL || takes_line_breaks(delimited, i);
    }
    bfs_split_free(&split);
    return fits;
}

static bool is_delimited_row(const struct bfs_delimited *delimited, struct bfs_slice text)
{
    if (delimited->delimiter != '\0')
        return has_shape_of_row(delimited, text, delimited->delimiter);
    for (const char *delimiter = BFS_DELIMITERS; *delimiter != '\0'; delimiter++) {
        if (has_shape_of_row(delimited, text, *delimiter))
            return true;
    }
    return false;
}

bool bfs_wellformed_is_one_row(const struct bfs_record *record,
                               const struct bfs_delimited *delimited)
{
    char *ascii = record->oversize ? NULL : malloc(record->text.size);
    if (ascii == NULL)
        return false;
    /* A wrong encoding says nothing about the shape. */
    for (size_t i = 0; i < record->text.size; i++)
        ascii[i] = (uint8_t)record->text.data[i] < 0x80 ? record->text.data[i] : '?';
    struct bfs_slice text = { ascii, record->text.size };
    bool is_one_row = delimited == NULL ? is_json(text) : is_delimited_row(delimited, text);
    free(ascii);
    return is_one_row;
}
