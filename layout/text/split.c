#include "layout/text/split.h"

#include "layout/base/limits.h"
#include "layout/base/utf8.h"
#include "layout/text/block.h"
#include "layout/text/framer.h"

/* Makes room for the cells that one block can end, and the last. */
static inline int reserve_cells(struct bfs_split *split, struct bfs_err *err)
{
    if (split->cells.count > BFS_MAX_COLUMNS)
        return bfs_err_set(err, -EINVAL, "the row has more cells than the limit of %d columns",
                           BFS_MAX_COLUMNS);
    return BFS_RESERVE(&split->cells, BFS_BLOCK_BYTES + 1) ? 0 : bfs_err_memory(err);
}

/* Returns 1 if the record was plain ASCII with no quotes, and 0 if it needs more care. */
static int split_plainly(struct bfs_split *split, struct bfs_slice record, char delimiter,
                         struct bfs_err *err)
{
    size_t start = 0;
    for (size_t at = 0; at < record.size; at += BFS_BLOCK_BYTES) {
        if (bfs_block_bits_at(record, at, bfs_class_csv_special, delimiter) != 0)
            return 0;
        unsigned bits = bfs_block_bits_at(record, at, bfs_class_byte, delimiter);
        int rc = reserve_cells(split, err);
        if (rc < 0)
            return rc;
        struct bfs_split_cell *cell = split->cells.items + split->cells.count;
        for (; bits != 0; bits &= bits - 1) {
            size_t end = at + (size_t)__builtin_ctz(bits);
            *cell++ = (struct bfs_split_cell){ { record.data + start, end - start }, false };
            start = end + 1;
        }
        split->cells.count = (size_t)(cell - split->cells.items);
    }
    struct bfs_split_cell last = { { record.data + start, record.size - start }, false };
    return BFS_PUSH(&split->cells, last) ? 1 : bfs_err_memory(err);
}

/* Copies one cell at a time from the record, without its quotes. */
struct copier {
    const char *at;
    const char *end;
    char *out;
    char delimiter;
};

static int copy_quoted(struct copier *copier, size_t number, struct bfs_err *err)
{
    struct bfs_slice rest = { copier->at, (size_t)(copier->end - copier->at) };
    for (copier->at++;; copier->at++) {
        const char *quote = memchr(copier->at, '"', (size_t)(copier->end - copier->at));
        if (quote == NULL)
            return bfs_err_set(err, -EINVAL, "cell %zu, '%s', opens a quote; close it", number,
                               bfs_show(rest).text);
        copier->out = mempcpy(copier->out, copier->at, (size_t)(quote - copier->at));
        copier->at = quote + 1;
        if (copier->at == copier->end || *copier->at != '"')
            break;
        *copier->out++ = '"';
    }
    while (copier->at < copier->end && *copier->at == ' ')
        copier->at++;
    if (copier->at == copier->end || *copier->at == copier->delimiter)
        return 0;
    return bfs_err_set(err, -EINVAL,
                       "cell %zu, '%s', goes on after its closing quote; quote all of it, and "
                       "double each quote inside",
                       number, bfs_show(rest).text);
}

static int copy_unquoted(struct copier *copier, struct bfs_split *split, struct bfs_err *err)
{
    const char *at = copier->at;
    char *out = copier->out;
    for (; at < copier->end && *at != copier->delimiter; at++) {
        char byte = *at;
        *out++ = byte;
        if ((uint8_t)byte > '"')
            continue;
        if (byte == '"')
            split->has_stray_quote = true;
        if (byte == '\r' || byte == '\n')
            return bfs_err_set(err, -EINVAL,
                               "cell %zu has a line break outside quotes; quote it, or end "
                               "every line the same way",
                               split->cells.count + 1);
        if (byte == '\0')
            return bfs_err_set(err, -EINVAL,
                               "cell %zu has a NUL byte outside quotes; quote it, or set "
                               "input.encoding if the input is UTF-16",
                               split->cells.count + 1);
    }
    copier->at = at;
    copier->out = out;
    return 0;
}

static int check_encoding(struct bfs_slice record, struct bfs_err *err)
{
    size_t valid = bfs_utf8_valid_prefix(record);
    if (valid == record.size)
        return 0;
    struct bfs_slice rest = { record.data + valid, record.size - valid };
    return bfs_err_set(
        err, -EINVAL,
        "'%s' at byte %zu is not valid UTF-8; set input.encoding, such as to windows-1252",
        bfs_show(rest).text, valid + 1);
}

static int split_carefully(struct bfs_split *split, struct bfs_slice record, char delimiter,
                           struct bfs_err *err)
{
    char *room = bfs_buffer_reserve(&split->unquoted, record.size);
    if (room == NULL)
        return bfs_err_memory(err);
    split->within = (struct bfs_slice){ room, record.size };
    split->cells.count = 0;
    struct copier copier = { record.data, record.data + record.size, room, delimiter };
    for (;; copier.at++) {
        while (split->spaced && copier.at < copier.end && *copier.at == ' ')
            copier.at++;
        const char *start = copier.out;
        bool quoted = copier.at < copier.end && *copier.at == '"';
        int rc = reserve_cells(split, err);
        if (rc == 0)
            rc = quoted ? copy_quoted(&copier, split->cells.count + 1, err)
                        : copy_unquoted(&copier, split, err);
        if (rc < 0)
            return rc;
        struct bfs_slice text = { start, (size_t)(copier.out - start) };
        split->cells.items[split->cells.count++] = (struct bfs_split_cell){ text, quoted };
        if (copier.at == copier.end)
            return 0;
    }
}

int bfs_split_record(struct bfs_split *split, struct bfs_slice record, char delimiter,
                     struct bfs_err *err)
{
    split->cells.count = 0;
    split->within = record;
    split->has_stray_quote = false;
    int rc = split->spaced ? 0 : split_plainly(split, record, delimiter, err);
    if (rc != 0)
        return BFS_MIN(rc, 0);
    rc = check_encoding(record, err);
    return rc < 0 ? rc : split_carefully(split, record, delimiter, err);
}

int bfs_split_roughly(struct bfs_split *split, struct bfs_slice record, char delimiter,
                      struct bfs_err *err)
{
    int rc = bfs_split_record(split, record, delimiter, err);
    if (rc != -EINVAL)
        return rc;
    struct bfs_buffer mended = { 0 };
    char *room = bfs_buffer_reserve(&mended, 2 * record.size + sizeof(uint32_t));
    if (room == NULL)
        return bfs_err_memory(err);
    bool valid = bfs_utf8_valid_prefix(record) == record.size;
    for (size_t i = 0; i < record.size; i++) {
        uint8_t byte = (uint8_t)record.data[i];
        if (byte >= 0x80 && !valid)
            mended.size += bfs_utf8_encode(byte, room + mended.size);
        else if (byte != '"' && (byte >= ' ' || byte == '\t'))
            room[mended.size++] = (char)byte;
    }
    rc = split_carefully(split, bfs_buffer_slice(&mended), delimiter, err);
    bfs_buffer_free(&mended);
    return rc;
}

bool bfs_split_is_bare(struct bfs_slice record)
{
    for (size_t i = 0; i < record.size; i++) {
        if (memchr(BFS_DELIMITERS " ", record.data[i], sizeof(BFS_DELIMITERS)) == NULL)
            return false;
    }
    return true;
}

void bfs_split_free(struct bfs_split *split)
{
    free(split->cells.items);
    bfs_buffer_free(&split->unquoted);
    *split = (struct bfs_split){ 0 };
}
