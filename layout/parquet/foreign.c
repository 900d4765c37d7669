#include "layout/parquet/foreign.h"

#include "layout/parquet/foreign_column.h"

enum {
    BATCH_ROWS = 4096,
    BATCH_BYTES = 2 << 20,
    MICROS_A_SECOND = 1000000,
};

struct bfs_foreign_reader {
    const struct bfs_schema *schema;
    struct bfs_foreign_footer footer;
    struct bfs_foreign_column
        *columns; /* for each of the schema's; with no field if it is absent */
    size_t next_group;
    uint64_t rows_left; /* in the current group */
};

static bool is_time(struct bfs_type type)
{
    return type.kind == BFS_TIME || type.kind == BFS_TIMESTAMP || type.kind == BFS_TIMESTAMP_LTZ;
}

static bool suits(const struct bfs_foreign_field *field, struct bfs_type type)
{
    bool is_integer = field->physical == BFS_PARQUET_INT32 || field->physical == BFS_PARQUET_INT64;
    bool is_bytes = field->physical == BFS_PARQUET_BYTE_ARRAY ||
                    (field->physical == BFS_PARQUET_FIXED_BYTES && field->width_bytes > 0 &&
                     field->width_bytes <= INT32_MAX);
    switch (bfs_type_storage(type)) {
    case BFS_STORAGE_INTEGER:
        if (type.kind == BFS_BOOLEAN)
            return field->physical == BFS_PARQUET_BOOLEAN;
        return is_integer && is_time(type) == (field->ticks_a_second != 0);
    case BFS_STORAGE_REAL:
        return field->physical == BFS_PARQUET_FLOAT ||
               (field->physical == BFS_PARQUET_DOUBLE && type.kind == BFS_DOUBLE);
    case BFS_STORAGE_DECIMAL:
        return (is_integer || is_bytes) && field->scale == type.scale;
    case BFS_STORAGE_BYTES:
        break;
    }
    return is_bytes;
}

static int match_columns(struct bfs_foreign_reader *reader, int fd, struct bfs_err *err)
{
    const struct bfs_schema *schema = reader->schema;
    for (size_t i = 0; i < reader->footer.fields.count; i++) {
        const struct bfs_foreign_field *field = &reader->footer.fields.items[i];
        int column = field->has_id ? bfs_schema_find_id(schema, field->id)
                                   : bfs_schema_find(schema, field->name);
        /* Names that begin so are those of a lake format's own columns. */
        if (column < 0 && !field->has_id && (field->name.size == 0 || field->name.data[0] != '_'))
            return bfs_err_set(
                err, -ENOTSUP,
                "its column '%s' has no field id, and the table has none of that name",
                bfs_show(field->name).text);
        if (column < 0)
            continue;
        if (!suits(field, schema->fields[column].type))
            return bfs_err_set(err, -ENOTSUP, "its column '%s' is not stored as a %s",
                               bfs_show(field->name).text,
                               bfs_type_name(schema->fields[column].type).text);
        reader->columns[column] = (struct bfs_foreign_column){ .fd = fd, .field = field };
    }
    return 0;
}

int bfs_foreign_reader_open(int fd, const struct bfs_schema *schema,
                            struct bfs_foreign_reader **out, struct bfs_err *err)
{
    *out = NULL;
    struct bfs_foreign_reader *reader = calloc(1, sizeof(*reader));
    if (reader == NULL)
        return bfs_err_memory(err);
    reader->schema = schema;
    reader->columns = calloc(schema->count, sizeof(*reader->columns));
    int rc = reader->columns == NULL ? bfs_err_memory(err)
                                     : bfs_foreign_footer_read(fd, &reader->footer, err);
    if (rc == 0)
        rc = match_columns(reader, fd, err);
    if (rc < 0)
        bfs_foreign_reader_free(reader);
    else
        *out = reader;
    return rc;
}

void bfs_foreign_reader_free(struct bfs_foreign_reader *reader)
{
    if (reader == NULL)
        return;
    for (size_t i = 0; reader->columns != NULL && i < reader->schema->count; i++)
        bfs_foreign_column_free(&reader->columns[i]);
    free(reader->columns);
    bfs_foreign_footer_free(&reader->footer);
    free(reader);
}

static bool to_microseconds(int64_t ticks, int64_t ticks_a_second, int64_t *out)
{
    if (ticks_a_second <= MICROS_A_SECOND)
        return !__builtin_mul_overflow(ticks, MICROS_A_SECOND / ticks_a_second, out);
    *out = ticks / (ticks_a_second / MICROS_A_SECOND);
    return ticks % (ticks_a_second / MICROS_A_SECOND) == 0;
}

/* False if the type cannot hold the value. */
static bool convert(const struct bfs_foreign_field *field, const struct bfs_parquet_values *values,
                    size_t index, struct bfs_type type, struct bfs_value *out)
{
    if (bfs_parquet_form_is_bytes(values->form)) {
        struct bfs_slice bytes = bfs_parquet_values_bytes(values, index);
        out->bytes = bytes;
        if (type.kind != BFS_DECIMAL)
            return true;
        bool fits = bytes.size > 0 && bytes.size <= sizeof(bfs_int128);
        out->decimal = fits ? bfs_parquet_wide_decimal(bytes) : 0;
        return fits;
    }
    int64_t word = values->words[index];
    if (type.kind == BFS_DECIMAL)
        out->decimal = word;
    else if (field->physical == BFS_PARQUET_FLOAT)
        out->real = bfs_parquet_float_of((uint32_t)word);
    else if (is_time(type))
        return to_microseconds(word, field->ticks_a_second, &out->integer);
    else
        out->integer = word; /* a double's bits too: the two share a union */
    return true;
}

static int read_row(struct bfs_foreign_reader *reader, struct bfs_batch *batch, struct bfs_err *err)
{
    for (size_t i = 0; i < reader->schema->count; i++) {
        struct bfs_foreign_column *column = &reader->columns[i];
        const struct bfs_parquet_values *values = NULL;
        size_t index = 0;
        int rc = column->field == NULL ? 0 : bfs_foreign_column_next(column, &values, &index, err);
        if (rc < 0)
            return rc;
        struct bfs_value value = { .null = rc == 0 };
        struct bfs_type type = reader->schema->fields[i].type;
        if (rc > 0 && !convert(column->field, values, index, type, &value))
            return bfs_err_set(err, -ENOTSUP, "its column '%s' has a value that is no %s",
                               bfs_show(column->field->name).text, bfs_type_name(type).text);
        if (!bfs_column_set(&batch->columns[i], batch->rows, &value))
            return bfs_err_memory(err);
    }
    batch->rows++;
    return 0;
}

static void begin_group(struct bfs_foreign_reader *reader)
{
    const struct bfs_foreign_footer *footer = &reader->footer;
    const struct bfs_foreign_chunk *chunks =
        footer->chunks.items + reader->next_group * footer->fields.count;
    for (size_t i = 0; i < reader->schema->count; i++) {
        struct bfs_foreign_column *column = &reader->columns[i];
        if (column->field != NULL)
            bfs_foreign_column_begin(column, chunks[column->field - footer->fields.items]);
    }
    reader->rows_left = footer->group_rows.items[reader->next_group++];
}

int bfs_foreign_reader_next(struct bfs_foreign_reader *reader, struct bfs_batch *batch,
                            struct bfs_err *err)
{
    while (reader->rows_left == 0 && reader->next_group < reader->footer.group_rows.count)
        begin_group(reader);
    batch->rows = 0;
    int rc = bfs_batch_reserve(batch, BFS_MIN(reader->rows_left, (uint64_t)BATCH_ROWS), err);
    for (size_t size_bytes = 0;
         rc == 0 && reader->rows_left > 0 && batch->rows < BATCH_ROWS && size_bytes < BATCH_BYTES;
         reader->rows_left--) {
        rc = read_row(reader, batch, err);
        size_bytes += rc < 0 ? 0 : bfs_batch_row_bytes(batch, batch->rows - 1);
    }
    return rc < 0 ? rc : batch->rows > 0;
}
