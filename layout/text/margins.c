#include "layout/text/margins.h"

#include <assert.h>

#include "layout/base/limits.h"
#include "layout/text/block.h"
#include "layout/text/split.h"

enum {
    MOST_NOTE_LINES = 100,
    MOST_NOTE_BYTES = 64 << 10,
};

void bfs_margins_configure(struct bfs_margins *margins, const struct bfs_input_options *options,
                           bool is_load)
{
    if (margins->has_given || margins->dropped_lines > 0 || margins->held.size > 0)
        return;
    margins->first_lines = (uint64_t)options->skip_first;
    margins->last_lines = options->skip_last > 0 ? (uint64_t)options->skip_last : 0;
    margins->holds_notes = is_load && options->skip_last < 0;
}

static void drop_first(struct bfs_margins *margins, struct bfs_slice *text, uint64_t *lines)
{
    const char *start = text->data;
    while (text->size > 0 &&
           (margins->dropped_lines < margins->first_lines || margins->after_return)) {
        if (margins->after_return) {
            margins->after_return = false;
            bfs_slice_advance(text, text->data[0] == '\n');
            continue;
        }
        bfs_slice_advance(text, bfs_block_find(*text, 0, bfs_class_line_end));
        if (text->size == 0)
            break;
        margins->after_return = text->data[0] == '\r';
        margins->dropped_lines++;
        ++*lines;
        bfs_slice_advance(text, 1);
    }
    if (margins->keeps_first && text->data > start && margins->first.size < BFS_MAX_ROW_BYTES)
        bfs_buffer_put(&margins->first, start, (size_t)(text->data - start));
}

/* Takes the last line off text, with its line end if it has one. Returns it without. */
static struct bfs_slice take_last_line(struct bfs_slice *text, char line_end)
{
    size_t end = text->size - (text->data[text->size - 1] == line_end);
    const char *before = memrchr(text->data, line_end, end);
    text->size = before == NULL ? 0 : (size_t)(before + 1 - text->data);
    return bfs_slice_trim((struct bfs_slice){ text->data + text->size, end - text->size });
}

/* How many bytes at the start of text are to be read, whatever follows it. */
static size_t measure_body(const struct bfs_margins *margins, struct bfs_slice text)
{
    if (text.size == 0)
        return 0;
    char line_end = memrchr(text.data, '\n', text.size) != NULL ? '\n' : '\r';
    for (uint64_t lines = 0; lines < margins->last_lines && text.size > 0;)
        lines += !bfs_split_is_bare(take_last_line(&text, line_end));
    const size_t size = text.size;
    size_t body = size;
    size_t least = text.size - BFS_MIN(text.size, (size_t)MOST_NOTE_BYTES);
    for (size_t lines = 0; margins->holds_notes && lines <= MOST_NOTE_LINES && text.size > least;
         lines++) {
        if (bfs_split_is_bare(take_last_line(&text, line_end)) && text.size >= least)
            body = text.size;
    }
    /* Titles often end in a blank line too, and must not be parted from their header. */
    return body < size && body < MOST_NOTE_BYTES && margins->holds_notes && !margins->has_given
               ? 0
               : body;
}

static void drop_given(struct bfs_margins *margins)
{
    if (margins->given_bytes > 0)
        bfs_buffer_drop(&margins->held, margins->given_bytes);
    margins->given_bytes = 0;
}

static int hold_end(struct bfs_margins *margins, struct bfs_slice *text, struct bfs_err *err)
{
    struct bfs_buffer *held = &margins->held;
    drop_given(margins);
    if (held->size > BFS_MAX_ROW_BYTES)
        return bfs_err_set(err, -EINVAL,
                           "the lines that input.skip-last counts pass the limit of %d MiB; count "
                           "fewer, or check the line ends",
                           BFS_MAX_ROW_BYTES >> 20);
    if (held->size == 0) {
        size_t body = measure_body(margins, *text);
        if (body < text->size)
            bfs_buffer_put(held, text->data + body, text->size - body);
        text->size = body;
    } else {
        bfs_buffer_put(held, text->data, text->size);
        margins->given_bytes = measure_body(margins, bfs_buffer_slice(held));
        *text = (struct bfs_slice){ held->data, margins->given_bytes };
    }
    return bfs_buffer_check(held, err);
}

int bfs_margins_take(struct bfs_margins *margins, struct bfs_slice *text, uint64_t *lines,
                     struct bfs_err *err)
{
    drop_first(margins, text, lines);
    int rc = text->size > 0 && (margins->holds_notes || margins->last_lines > 0)
                 ? hold_end(margins, text, err)
                 : 0;
    margins->has_given |= text->size > 0;
    return rc;
}

int bfs_margins_finish(struct bfs_margins *margins, struct bfs_slice *text, struct bfs_err *err)
{
    drop_given(margins);
    margins->holds_notes = false;
    margins->given_bytes = measure_body(margins, bfs_buffer_slice(&margins->held));
    *text = (struct bfs_slice){ margins->held.data, margins->given_bytes };
    if (margins->has_given || text->size > 0 ||
        (margins->dropped_lines == 0 && margins->held.size == 0))
        return 0;
    return bfs_err_set(err, -EINVAL,
                       "input.skip-first and input.skip-last pass over every line, so nothing is "
                       "stored; lower them");
}

struct bfs_slice bfs_margins_last(const struct bfs_margins *margins)
{
    struct bfs_slice last = bfs_buffer_slice(&margins->held);
    bfs_slice_advance(&last, margins->given_bytes);
    return last;
}

void bfs_margins_checkpoint(struct bfs_margins *margins)
{
    assert(!margins->keeps_first);
    drop_given(margins);
    bfs_buffer_free(&margins->saved);
    if (margins->held.size > 0)
        bfs_buffer_put(&margins->saved, margins->held.data, margins->held.size);
}

int bfs_margins_roll_back(struct bfs_margins *margins, const struct bfs_margins *checkpoint,
                          struct bfs_err *err)
{
    bfs_buffer_free(&margins->held);
    *margins = *checkpoint;
    margins->held = margins->saved;
    margins->saved = (struct bfs_buffer){ 0 };
    return bfs_buffer_check(&margins->held, err);
}

void bfs_margins_free(struct bfs_margins *margins)
{
    bfs_buffer_free(&margins->saved);
    bfs_buffer_free(&margins->first);
    bfs_buffer_free(&margins->held);
}
