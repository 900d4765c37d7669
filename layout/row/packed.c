#include "layout/row/packed.h"

#include "layout/row/convert.h"

enum {
    HEADER_BYTES = 8,
    ENTRY_BYTES = 12,
    ENTRY_START_AT = 8,
};

/* One column inside packed bytes. Nothing in it is aligned. */
struct packed_column {
    int32_t id;
    enum bfs_storage storage;
    unsigned scale;
    const char *nulls; /* NULL when it has none */
    const char *values;
    const char *bytes;
};

static uint32_t load_u32(const char *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof(value));
    return value;
}

static void store_u32(char *at, uint32_t value)
{
    memcpy(at, &value, sizeof(value));
}

static bool has_nulls(const struct bfs_batch *batch, size_t column)
{
    const uint8_t *nulls = batch->columns[column].nulls;
    return memchr(nulls, 1, batch->rows) != NULL || memchr(nulls, BFS_ABSENT, batch->rows) != NULL;
}

static void encode_nulls(const struct bfs_column *column, const uint32_t *indices, size_t count,
                         struct bfs_buffer *out)
{
    char *room = bfs_buffer_reserve(out, count);
    if (room == NULL)
        return;
    for (size_t i = 0; i < count; i++)
        room[i] = (char)column->nulls[indices[i]];
    out->size += count;
}

static inline void encode_fixed(const char *values, size_t width, const uint32_t *indices,
                                size_t count, struct bfs_buffer *out)
{
    char *room = bfs_buffer_reserve(out, count * width);
    if (room == NULL)
        return;
    for (size_t i = 0; i < count; i++)
        memcpy(room + i * width, values + indices[i] * width, width);
    out->size += count * width;
}

static void encode_strings(const struct bfs_column *column, size_t batch_rows,
                           const uint32_t *indices, size_t count, struct bfs_buffer *out)
{
    size_t offsets_bytes = (count + 1) * sizeof(uint32_t);
    char *offsets = bfs_buffer_reserve(out, offsets_bytes + column->offsets[batch_rows] +
                                                BFS_COLUMN_PADDING_BYTES);
    if (offsets == NULL)
        return;
    char *bytes = offsets + offsets_bytes;
    uint32_t used = 0;
    for (size_t i = 0; i < count; i++) {
        struct bfs_slice cell = bfs_column_bytes(column, indices[i]);
        store_u32(offsets + i * sizeof(uint32_t), used);
        if (cell.size <= BFS_COLUMN_PADDING_BYTES)
            memcpy(bytes + used, cell.data, BFS_COLUMN_PADDING_BYTES);
        else
            memcpy(bytes + used, cell.data, cell.size);
        used += (uint32_t)cell.size;
    }
    store_u32(offsets + count * sizeof(uint32_t), used);
    out->size += offsets_bytes + used;
}

void bfs_packed_encode(const struct bfs_batch *batch, const uint32_t *indices, size_t count,
                       struct bfs_buffer *out)
{
    size_t start = out->size;
    size_t columns = batch->schema->count;
    bfs_buffer_reserve(out, HEADER_BYTES + columns * (ENTRY_BYTES + sizeof(uint32_t)) +
                                bfs_batch_size_bytes(batch) + BFS_COLUMN_PADDING_BYTES);
    bfs_buffer_put_u32(out, (uint32_t)count);
    bfs_buffer_put_u32(out, (uint32_t)columns);
    for (size_t i = 0; i < columns; i++) {
        bfs_buffer_put_u32(out, (uint32_t)batch->schema->fields[i].id);
        bfs_buffer_put_u8(out, (uint8_t)batch->columns[i].storage);
        bfs_buffer_put_u8(out, has_nulls(batch, i));
        bfs_buffer_put_u8(out, batch->schema->fields[i].type.scale);
        bfs_buffer_put_u8(out, 0);
        bfs_buffer_put_u32(out, 0);
    }
    for (size_t i = 0; i < columns && !out->failed; i++) {
        const struct bfs_column *column = &batch->columns[i];
        char *entry = out->data + start + HEADER_BYTES + i * ENTRY_BYTES;
        store_u32(entry + ENTRY_START_AT, (uint32_t)(out->size - start));
        if (has_nulls(batch, i))
            encode_nulls(column, indices, count, out);
        if (column->storage == BFS_STORAGE_BYTES)
            encode_strings(column, batch->rows, indices, count, out);
        else if (column->storage == BFS_STORAGE_DECIMAL)
            encode_fixed(column->values, sizeof(bfs_int128), indices, count, out);
        else
            encode_fixed(column->values, sizeof(int64_t), indices, count, out);
    }
}

static size_t column_count(struct bfs_slice packed)
{
    return load_u32(packed.data + sizeof(uint32_t));
}

static const char *entry_at(struct bfs_slice packed, size_t index)
{
    return packed.data + HEADER_BYTES + index * ENTRY_BYTES;
}

static struct packed_column column_at(struct bfs_slice packed, size_t index)
{
    size_t rows = load_u32(packed.data);
    const char *entry = entry_at(packed, index);
    const char *data = packed.data + load_u32(entry + ENTRY_START_AT);
    struct packed_column column = { .id = (int32_t)load_u32(entry), .storage = (uint8_t)entry[4] };
    column.scale = (uint8_t)entry[6];
    column.nulls = entry[5] ? data : NULL;
    column.values = entry[5] ? data + rows : data;
    if (column.storage == BFS_STORAGE_BYTES)
        column.bytes = column.values + (rows + 1) * sizeof(uint32_t);
    return column;
}

static uint32_t offset_at(const struct packed_column *column, size_t row)
{
    return load_u32(column->values + row * sizeof(uint32_t));
}

static void check_column(struct bfs_cursor *data, const char *entry, size_t rows)
{
    enum bfs_storage storage = (uint8_t)entry[4];
    struct bfs_slice nulls = bfs_cursor_take(data, entry[5] ? rows : 0);
    data->failed |= storage > BFS_STORAGE_BYTES || (uint8_t)entry[6] > BFS_MAX_DECIMAL_PRECISION;
    for (size_t i = 0; i < nulls.size; i++)
        data->failed |= (uint8_t)nulls.data[i] > 1;
    if (storage != BFS_STORAGE_BYTES) {
        bfs_cursor_take(data, rows * bfs_column_width(storage));
        return;
    }
    uint32_t end = 0;
    for (size_t i = 0; i <= rows && !data->failed; i++) {
        uint32_t offset = bfs_cursor_u32(data);
        data->failed |= offset < end;
        end = offset;
    }
    bfs_cursor_take(data, end);
}

int bfs_packed_check(struct bfs_slice packed, size_t *rows, struct bfs_err *err)
{
    struct bfs_cursor cursor = bfs_cursor_over(packed);
    *rows = bfs_cursor_u32(&cursor);
    size_t columns = bfs_cursor_u32(&cursor);
    bfs_cursor_take(&cursor, columns * ENTRY_BYTES);
    for (size_t i = 0; i < columns && !cursor.failed; i++) {
        const char *entry = entry_at(packed, i);
        cursor.failed = load_u32(entry + ENTRY_START_AT) != packed.size - cursor.left;
        check_column(&cursor, entry, *rows);
    }
    if (cursor.failed || cursor.left > 0)
        return bfs_err_set(err, -EIO, "its rows are not laid out as they say");
    return 0;
}

/* Columns are nearly always asked for in order, so the search starts after the last one found. */
static bool find_column(struct bfs_slice packed, int32_t id, size_t *next,
                        struct packed_column *out)
{
    size_t columns = column_count(packed);
    for (size_t tried = 0; tried < columns; tried++) {
        size_t index = *next + tried < columns ? *next + tried : *next + tried - columns;
        if ((int32_t)load_u32(entry_at(packed, index)) == id) {
            *out = column_at(packed, index);
            *next = index + 1;
            return true;
        }
    }
    return false;
}

static bool read_column(const struct packed_column *source, size_t first_row, size_t count,
                        struct bfs_type type, struct bfs_column *column, size_t row)
{
    if (source->nulls != NULL)
        memcpy(column->nulls + row, source->nulls + first_row, count);
    else
        memset(column->nulls + row, 0, count);
    if (column->storage != BFS_STORAGE_BYTES) {
        size_t width = bfs_column_width(source->storage);
        struct bfs_numbers numbers = { source->values + first_row * width, source->storage,
                                       source->scale, count };
        if (source->storage == column->storage && source->scale == type.scale)
            memcpy((char *)column->values + row * width, numbers.values, count * width);
        else
            bfs_numbers_convert(numbers, type, column, row);
        return true;
    }
    uint32_t start = offset_at(source, first_row);
    size_t size_bytes = offset_at(source, first_row + count) - start;
    char *room = bfs_column_begin_bytes(column, row, size_bytes);
    if (room == NULL)
        return false;
    memcpy(room, source->bytes + start, size_bytes);
    uint32_t shift = column->offsets[row] - start;
    for (size_t i = 1; i <= count; i++)
        column->offsets[row + i] = offset_at(source, first_row + i) + shift;
    return true;
}

static int read_rows(struct bfs_slice packed, size_t first_row, size_t count, uint8_t missing,
                     struct bfs_batch *batch, struct bfs_err *err)
{
    int rc = bfs_batch_reserve(batch, count, err);
    if (rc < 0)
        return rc;
    size_t next = 0;
    for (size_t i = 0; i < batch->schema->count; i++) {
        struct bfs_column *column = &batch->columns[i];
        const struct bfs_field *field = &batch->schema->fields[i];
        struct packed_column source;
        if (!find_column(packed, field->id, &next, &source)) {
            bfs_column_fill_null(column, batch->rows, count);
            memset(column->nulls + batch->rows, missing, count);
        } else if ((source.storage == BFS_STORAGE_BYTES) !=
                   (column->storage == BFS_STORAGE_BYTES)) {
            return bfs_err_set(err, -EIO, "logged rows hold another type in column '%s'",
                               field->name);
        } else if (!read_column(&source, first_row, count, field->type, column, batch->rows)) {
            return bfs_err_memory(err);
        }
    }
    batch->rows += count;
    return 0;
}

int bfs_packed_read(struct bfs_slice packed, size_t first_row, size_t count,
                    struct bfs_batch *batch, struct bfs_err *err)
{
    return read_rows(packed, first_row, count, 1, batch, err);
}

int bfs_packed_read_partial(struct bfs_slice packed, struct bfs_batch *batch, struct bfs_err *err)
{
    return read_rows(packed, 0, load_u32(packed.data), BFS_ABSENT, batch, err);
}

size_t bfs_packed_size_bytes(struct bfs_slice packed, size_t first_row, size_t count)
{
    size_t size_bytes = 0;
    for (size_t i = 0; i < column_count(packed); i++) {
        struct packed_column column = column_at(packed, i);
        size_bytes += count * (1 + bfs_column_width(column.storage));
        if (column.storage == BFS_STORAGE_BYTES)
            size_bytes += offset_at(&column, first_row + count) - offset_at(&column, first_row);
    }
    return size_bytes;
}
