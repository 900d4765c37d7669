/* Cuts UTF-8 text into records: lines, runs of lines that a quoted cell joins, or JSON values. The
 * work is linear however the text arrives, and only a record that spans feeds is copied.
 *
 * A lone carriage return ends lines only if it ends the first one. Elsewhere it is more likely a
 * stray part of a value, and cutting there would store half a row.
 *
 * JSON is taken a line at a time, so that a broken line spoils no other. Brackets are followed only
 * in an array, or when an object's first line asks for more by ending in one of { [ , and :. */
#pragma once

#include "layout/base/buffer.h"
#include "layout/text/nesting.h"

#define BFS_MARK "\xEF\xBB\xBF" /* the byte order mark, in UTF-8 */
#define BFS_DELIMITERS ",\t;|"

enum {
    BFS_MARK_BYTES = sizeof(BFS_MARK) - 1,
    BFS_OVERSIZE_KEPT_BYTES = 4096,
};

static inline bool bfs_starts_with_mark(struct bfs_slice text)
{
    return text.size >= BFS_MARK_BYTES && memcmp(text.data, BFS_MARK, BFS_MARK_BYTES) == 0;
}

enum bfs_framing {
    BFS_FRAMING_VERBATIM, /* lines, with any carriage return or mark left in */
    BFS_FRAMING_JSON,
    BFS_FRAMING_QUOTED,
    BFS_FRAMING_EITHER, /* QUOTED, but turns into JSON at a record that starts like JSON */
};

/* Where in a record the last byte was. */
enum bfs_framer_place {
    BFS_PLACE_START,
    BFS_PLACE_MARK_FIRST,
    BFS_PLACE_MARK_SECOND,
    BFS_PLACE_INDENT,
    BFS_PLACE_BRACKET,     /* which may open an array, or a cell such as [INFO] */
    BFS_PLACE_QUOTE_OPENS, /* after a delimiter or a closing quote */
    BFS_PLACE_PLAIN,
    BFS_PLACE_QUOTED,
    BFS_PLACE_LINE,        /* quotes mean nothing */
    BFS_PLACE_OBJECT_LINE, /* the same, but it may go on past its line */
    BFS_PLACE_NESTED,
};

enum bfs_line_ends {
    BFS_LINE_ENDS_UNKNOWN,
    BFS_LINE_ENDS_NEWLINE, /* with or without a carriage return before it */
    BFS_LINE_ENDS_ANY,
};

struct bfs_record {
    struct bfs_slice text; /* without the line end or a leading mark */
    uint64_t line;         /* of its first byte, from 1 */
    bool oversize;         /* past BFS_MAX_ROW_BYTES: text is only its start */
    bool unended;          /* the stream ended before it did */
};

/* Zeroed is a new stream. The owner sets the first five members. */
struct bfs_framer {
    struct bfs_slice input; /* borrowed, and used up from the front */
    bool finished;
    enum bfs_framing framing;
    char delimiter; /* after which a quote opens; NUL for any of BFS_DELIMITERS */
    bool spaced;    /* even with spaces between the two */

    enum bfs_framer_place place;
    enum bfs_line_ends line_ends;
    bool after_return; /* which ended a record, so that a newline now is part of that line end */
    bool in_array;     /* whose elements are the records */
    struct bfs_nesting nesting;

    bool discarding;          /* the rest of an oversize record */
    uint64_t discarded_bytes; /* of it */
    uint64_t lines_before;    /* the current record */
    uint64_t lines_within;    /* it, so far */
    struct bfs_buffer tail;   /* the unfinished record */
    struct bfs_buffer joined; /* the record that this feed completed */
};

/* Returns 1 with a record, 0 when the input is used up, or a negative errno when no further record
 * can be found. Records last until the next feed or bfs_framer_rest(). */
int bfs_framer_next(struct bfs_framer *framer, struct bfs_record *record, struct bfs_err *err);
/* Just after a record: a second framer that looks ahead, through the delimited records that start
 * what is left of this feed. Its last may be incomplete. The caller frees it. */
struct bfs_framer bfs_framer_look_ahead(const struct bfs_framer *framer);
/* Frees what only past records needed. */
void bfs_framer_rest(struct bfs_framer *framer);
void bfs_framer_free(struct bfs_framer *framer);
/* The unfinished record, as bfs_framer_next() would give it if the stream ended here. */
struct bfs_slice bfs_framer_tail(const struct bfs_framer *framer);
