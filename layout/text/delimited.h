/* The records of one CSV or TSV stream, read into rows. delimited.c tells which kind of line each
 * is, opening.c deals with those that come while nothing is settled, and mapping.c puts cells into
 * columns.
 *
 * The first header, or the first good row, settles the delimiter and which column each cell goes
 * to; a bad row settles nothing. A later header takes over, as when files are joined with cat.
 * Under a header that was refused, or a bad line that may have been one, every row is bad, since
 * its cells could be in any order. */
#pragma once

#include "layout/text/framer.h"
#include "layout/text/header.h"
#include "layout/text/target.h"

/* Zeroed and then configured is ready. */
struct bfs_delimited {
    struct bfs_target *target;
    bool prefers_comma; /* when a row fits another delimiter as well */
    bool forced;        /* the delimiter was given, not found */
    char delimiter;     /* NUL until known */
    bool spaced;        /* the header has a space after each delimiter */

    bool opened;         /* titles have been looked for */
    uint64_t titles_end; /* the lines before this one are titles */

    size_t width;      /* cells that go to a column or are ignored; 0 until settled */
    size_t row_width;  /* with any empty cells after those; 0 until a row is good */
    uint32_t *columns; /* the column of each cell, and then those left out */
    size_t absent_count;
    bool carried; /* the table's columns have changed since the cells were matched to them */
    struct bfs_schema *new_columns; /* or NULL: those that the header asks to have added */
    size_t free_width;              /* how many columns have no preset */

    uint64_t header_line; /* 0 when cells go by position */
    size_t header_width;
    struct bfs_buffer header;     /* empty if it could not be read */
    struct bfs_err *header_fault; /* NULL unless it was refused */
    struct bfs_header_filter filter;

    struct bfs_split split;
};

/* Borrows target, and keeps its delimiter up to date. Call it again whenever that changes: a header
 * is then matched afresh, unless the columns have evolved since it was read. former is the schema
 * until now, or NULL. */
int bfs_delimited_configure(struct bfs_delimited *reader, struct bfs_target *target,
                            const struct bfs_schema *former, struct bfs_err *err);
/* Reads the record that framer has just given. Returns 1 after filling the row at batch->rows,
 * which has room, without counting it; 0 for a line that is no row; -EINVAL for a bad row. */
int bfs_delimited_read(struct bfs_delimited *reader, const struct bfs_framer *framer,
                       const struct bfs_record *record, struct bfs_batch *batch,
                       struct bfs_err *err);
/* Given a record that is bad for the reason in err, refuses what follows if it may have been a
 * header. Returns -EINVAL, or -ENOMEM. */
int bfs_delimited_suspect(struct bfs_delimited *reader, const struct bfs_record *record,
                          struct bfs_err *err);
/* Whether a record would be read as the first header, good or faulty. */
bool bfs_delimited_is_header(struct bfs_delimited *reader, struct bfs_slice text);
/* Whether rows have one cell and it may be NULL, so that an empty line is a row. */
bool bfs_delimited_takes_empty_lines(const struct bfs_delimited *reader);
/* Leaves it zeroed. */
void bfs_delimited_free(struct bfs_delimited *reader);
