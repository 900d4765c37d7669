/* Cuts a stream into records: lines, or runs of lines that a quoted cell joins. Each byte is
 * looked at once however the stream arrives, and only a record that spans feeds is copied. */
#pragma once

#include "layout/base/buffer.h"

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
    BFS_FRAMING_LINES,
    BFS_FRAMING_QUOTED,
    BFS_FRAMING_EITHER, /* LINES for a record that starts with a brace, else QUOTED */
};

/* Where in a record the last byte was. */
enum bfs_framer_place {
    BFS_PLACE_START,
    BFS_PLACE_MARK_FIRST,
    BFS_PLACE_MARK_SECOND,
    BFS_PLACE_INDENT,
    BFS_PLACE_QUOTE_OPENS, /* after a delimiter or a closing quote */
    BFS_PLACE_PLAIN,
    BFS_PLACE_QUOTED,
    BFS_PLACE_LINE, /* quotes mean nothing */
};

struct bfs_record {
    struct bfs_slice text; /* without the line end or a leading mark */
    uint64_t line;         /* of its first byte, from 1 */
    bool oversize;         /* past BFS_MAX_ROW_BYTES: text is only its start */
    bool unended;          /* the stream ended before it did */
};

/* Zeroed is a new stream. The owner sets the first four members. */
struct bfs_framer {
    struct bfs_slice input; /* borrowed, and used up from the front */
    bool finished;
    enum bfs_framing framing;
    char delimiter; /* after which a quote opens; NUL for any of BFS_DELIMITERS */

    enum bfs_framer_place place;
    bool discarding;          /* the rest of an oversize record */
    uint64_t lines_before;    /* the current record */
    uint64_t lines_within;    /* it, so far */
    struct bfs_buffer tail;   /* the unfinished record */
    struct bfs_buffer joined; /* the record that this feed completed */
};

/* Returns 1 with a record, 0 when the input is used up, or a negative errno when no further record
 * can be found. Records last until the next feed or bfs_framer_rest(). */
int bfs_framer_next(struct bfs_framer *framer, struct bfs_record *record, struct bfs_err *err);
/* Frees what only past records needed. */
void bfs_framer_rest(struct bfs_framer *framer);
void bfs_framer_free(struct bfs_framer *framer);
/* The unfinished record, as bfs_framer_next() would give it if the stream ended here. */
struct bfs_slice bfs_framer_tail(const struct bfs_framer *framer);
