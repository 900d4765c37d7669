#include "layout/base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "layout/base/utf8.h"

enum {
    ESCAPE_BYTES = sizeof("\\xff")
};

/* Writes one character, escaped if need be, and returns how many bytes of text it used. */
static size_t escape_character(struct bfs_slice text, char out[ESCAPE_BYTES])
{
    size_t size = bfs_utf8_character_size(text);
    if (size > 0 && !bfs_utf8_is_control(text)) {
        memcpy(out, text.data, size);
        out[size] = '\0';
        return size;
    }
    unsigned char byte = (unsigned char)text.data[0];
    if (byte == '\n' || byte == '\r' || byte == '\t')
        snprintf(out, ESCAPE_BYTES, "\\%c", byte == '\n' ? 'n' : byte == '\r' ? 'r' : 't');
    else
        snprintf(out, ESCAPE_BYTES, "\\x%02x", byte);
    return 1;
}

static void append_escaped(char *out, size_t capacity, struct bfs_slice text)
{
    size_t used = strlen(out);
    while (text.size > 0) {
        char character[ESCAPE_BYTES];
        size_t taken = escape_character(text, character);
        size_t size = strlen(character);
        if (used + size + sizeof("...") > capacity) {
            snprintf(out + used, capacity - used, "...");
            return;
        }
        memcpy(out + used, character, size + 1);
        used += size;
        bfs_slice_advance(&text, taken);
    }
}

__attribute__((format(printf, 2, 0))) static void
append_formatted(struct bfs_err *err, const char *format, va_list arguments)
{
    char raw[sizeof(err->text)];
    vsnprintf(raw, sizeof(raw), format, arguments);
    append_escaped(err->text, sizeof(err->text), bfs_slice_of(raw));
}

void bfs_err_format(struct bfs_err *err, const char *format, ...)
{
    struct bfs_err fresh; /* the arguments may point into *err */
    fresh.text[0] = '\0';
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&fresh, format, arguments);
    va_end(arguments);
    memcpy(err->text, fresh.text, strlen(fresh.text) + 1);
}

void bfs_err_append(struct bfs_err *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_formatted(err, format, arguments);
    va_end(arguments);
}

void bfs_err_append_cause(struct bfs_err *err, int code)
{
    bfs_err_append(err, ": %s", strerror(-code));
    if (code == -ENOSPC)
        bfs_err_append(err, "; make room on that disk, or drop a table or partition");
    else if (code == -EMFILE)
        bfs_err_append(err, "; close some, or raise `ulimit -n`");
}

void bfs_err_wrap(struct bfs_err *err, const char *format, ...)
{
    struct bfs_err context;
    context.text[0] = '\0';
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&context, format, arguments);
    va_end(arguments);
    bfs_err_format(err, "%s: %s", context.text, err->text);
}

struct bfs_shown bfs_show(struct bfs_slice text)
{
    struct bfs_shown shown = { "" };
    append_escaped(shown.text, sizeof(shown.text), text);
    return shown;
}
