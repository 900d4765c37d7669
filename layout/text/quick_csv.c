/* The input is taken a window at a time: first the ends of its cells are listed, and then each row
 * that has as many as it should is read. Windows start small, as a run may end at any row. */
#include "layout/text/cell_ends.h"
#include "layout/text/quick.h"
#include "layout/text/quick_cell.h"
#include "layout/text/sniff.h"

enum {
    FIRST_WINDOW_BYTES = 4 << 10,
    USUAL_WINDOW_BYTES = 16 << 10, /* with its list, it stays in the nearest cache */
    LARGEST_WINDOW_BYTES = 256 << 10,
};

struct reader {
    struct bfs_quick_run *run;
    struct bfs_quick_column *columns;
    struct bfs_cell_ends ends;
    size_t window_bytes;
    const char *window;
    struct bfs_buffer unquoted;
    struct bfs_err unused;
};

bool bfs_quick_csv_suits(const struct bfs_delimited *delimited)
{
    if (delimited->width < 2 || delimited->row_width != delimited->width || delimited->spaced ||
        delimited->header_fault != NULL || delimited->new_columns != NULL)
        return false;
    for (size_t i = 0; i < delimited->width; i++) {
        if (delimited->columns[i] > BFS_CELL_IGNORED)
            return false;
    }
    /* A header is looked for in cells whose quotes are still doubled. */
    const struct bfs_schema *schema = delimited->target->schema;
    for (size_t i = 0; i < schema->count; i++) {
        if (strchr(schema->fields[i].name, '"') != NULL)
            return false;
    }
    return true;
}

static struct bfs_split_cell cell_between(const char *start, const char *end)
{
    bool quoted = start < end && *start == '"';
    return (struct bfs_split_cell){ { start + quoted, (size_t)(end - start) - (quoted ? 2 : 0) },
                                    quoted };
}

/* A header names a column in one of its first two cells. */
static inline bool names_a_column(const struct bfs_delimited *delimited, struct bfs_split_cell cell)
{
    return bfs_header_filter_admits(&delimited->filter, &cell) &&
           bfs_header_find(delimited->target->schema, &cell) >= 0;
}

/* Whether the careful reader might take the record for something other than a row. */
static inline bool may_be_no_row(const struct reader *reader, struct bfs_slice text,
                                 const uint32_t *ends)
{
    const struct bfs_delimited *delimited = reader->run->delimited;
    const char *first_end = reader->window + ends[0];
    const char *second_end =
        delimited->width == 2 ? text.data + text.size : reader->window + ends[1];
    char separator;
    return bfs_starts_with_mark(text) || (first_end == text.data && bfs_split_is_bare(text)) ||
           (text.size == strlen("sep=;") && bfs_sniff_separator(text, &separator)) ||
           bfs_slice_equal(text, bfs_buffer_slice(&delimited->header)) ||
           names_a_column(delimited, cell_between(text.data, first_end)) ||
           names_a_column(delimited, cell_between(first_end + 1, second_end));
}

/* False if memory ran out, which the careful reader will find too. */
static bool undouble_quotes(struct reader *reader, struct bfs_slice *text)
{
    size_t at = bfs_scan_find(*text, 0, bfs_class_quote);
    if (at == text->size)
        return true;
    char *room = bfs_buffer_reserve(&reader->unquoted, text->size + BFS_QUICK_SLACK_BYTES);
    if (room == NULL)
        return false;
    char *out = room;
    for (at = 0; at < text->size;) {
        bfs_block block = bfs_block_load(text->data + at);
        unsigned quotes = bfs_block_bits(bfs_class_quote(block, 0));
        size_t kept = quotes == 0 ? BFS_BLOCK_BYTES : (size_t)__builtin_ctz(quotes) + 1;
        memcpy(out, &block, sizeof(block));
        out += BFS_MIN(kept, text->size - at);
        at += kept + (quotes != 0);
    }
    *text = (struct bfs_slice){ room, (size_t)(out - room) };
    return true;
}

BFS_SCAN_INLINE bool read_cell(struct reader *reader, uint32_t index, struct bfs_slice text,
                               size_t row)
{
    struct bfs_quick_column *column = &reader->columns[index];
    if (text.size == 0)
        return bfs_quick_set_null(column, row);
    bool quoted = text.data[0] == '"';
    if (quoted) {
        text = (struct bfs_slice){ text.data + 1, text.size - 2 };
        if (reader->ends.has_doubled_quotes && !undouble_quotes(reader, &text))
            return false;
    }
    return bfs_quick_set(column, text, row) ||
           bfs_target_read_text(&reader->run->target, reader->run->batch, index, text, quoted, text,
                                &reader->unused) == 0;
}

BFS_SCAN_INLINE bool read_cells(struct reader *reader, struct bfs_slice text, const uint32_t *ends)
{
    const struct bfs_delimited *delimited = reader->run->delimited;
    const uint32_t *columns = delimited->columns;
    const char *window = reader->window;
    size_t last = delimited->width - 1;
    size_t row = reader->run->batch->rows;
    const char *start = text.data;
    for (size_t i = 0; i <= last; i++) {
        const char *end = i == last ? text.data + text.size : window + ends[i];
        struct bfs_slice cell = { start, (size_t)(end - start) };
        if (columns[i] != BFS_CELL_IGNORED && !read_cell(reader, columns[i], cell, row))
            return false;
        start = end + 1;
    }
    return true;
}

static inline bool set_absent_cells(struct reader *reader)
{
    const struct bfs_delimited *delimited = reader->run->delimited;
    for (size_t i = 0; i < delimited->absent_count; i++) {
        if (bfs_target_set_absent(&reader->run->target, reader->run->batch,
                                  delimited->columns[delimited->width + i], &reader->unused) < 0)
            return false;
    }
    return true;
}

static inline bool is_one_line(const char *window, const uint32_t *ends, size_t width)
{
    for (size_t i = 0; i + 1 < width; i++) {
        if (window[ends[i]] == '\n')
            return false;
    }
    return window[ends[width - 1]] == '\n';
}

static uint64_t count_newlines(struct bfs_slice text)
{
    uint64_t count = 0;
    for (size_t at = 0; at < text.size; at += BFS_BLOCK_BYTES) {
        for (unsigned bits = bfs_scan_bits(text, at, bfs_class_byte, '\n'); bits != 0;
             bits &= bits - 1)
            count++;
    }
    return count;
}

/* Returns 1 if the run may go on, 0 at a row that ends it, or -ENOMEM. */
static int read_rows(struct reader *reader)
{
    struct bfs_quick_run *run = reader->run;
    size_t width = run->delimited->width;
    const uint32_t *ends = reader->ends.positions;
    for (size_t left = reader->ends.count; left >= width; left -= width, ends += width) {
        if (run->rows_left == 0 || !is_one_line(reader->window, ends, width))
            return 0;
        const char *newline = reader->window + ends[width - 1];
        const char *end = newline - (newline[-1] == '\r');
        struct bfs_slice text = { run->input.data, (size_t)(end - run->input.data) };
        if (!bfs_quick_begin_row(run, &reader->unused))
            return -ENOMEM;
        if (may_be_no_row(reader, text, ends) || !read_cells(reader, text, ends) ||
            !set_absent_cells(reader))
            return 0;
        bfs_quick_end_row(run, end, newline);
        if (reader->ends.has_quoted_newlines)
            run->lines_before += count_newlines(text);
    }
    return !reader->ends.is_cut_short;
}

static bool resize_window(struct reader *reader, size_t window_bytes)
{
    free(reader->ends.positions);
    reader->ends.positions =
        reallocarray(NULL, window_bytes + (size_t)2 * BFS_CELL_ENDS_SLACK, sizeof(uint32_t));
    reader->window_bytes = window_bytes;
    return reader->ends.positions != NULL;
}

/* Returns as read_rows() does. */
static int read_window(struct reader *reader)
{
    struct bfs_quick_run *run = reader->run;
    struct bfs_slice text = { run->input.data, BFS_MIN(run->input.size, reader->window_bytes) };
    bool is_last = text.size == run->input.size;
    reader->window = text.data;
    bfs_cell_ends_find(text, run->target.delimiter, run->uses_avx2, &reader->ends);
    int rc = read_rows(reader);
    if (rc <= 0 || is_last)
        return BFS_MIN(rc, 0);
    size_t taken_bytes = (size_t)(run->input.data - text.data);
    if (reader->window_bytes == LARGEST_WINDOW_BYTES)
        return taken_bytes > 0;
    bool is_enough = text.size >= USUAL_WINDOW_BYTES && taken_bytes >= text.size / 8 * 7;
    return is_enough || resize_window(reader, 4 * text.size) ? 1 : -ENOMEM;
}

int bfs_quick_csv_read(struct bfs_quick_run *run)
{
    struct reader reader = { .run = run,
                             .columns = bfs_quick_columns_create(&run->target, run->batch) };
    int rc = reader.columns != NULL && resize_window(&reader, FIRST_WINDOW_BYTES) ? 1 : -ENOMEM;
    while (rc > 0)
        rc = read_window(&reader);
    free(reader.columns);
    free(reader.ends.positions);
    bfs_buffer_free(&reader.unquoted);
    return rc;
}
