/* Rows in. When a call returns, its complete rows are visible to every reader and survive a killed
 * daemon; a crash stores all of them or none. bfs_store_sync() makes them survive a power cut.
 * Calls wait while flushing is behind. */
#pragma once

#include "fs/table/catalog/definition.h"
#include "fs/table/store.h"
#include "fs/table/write/appender_marks.h"
#include "layout/text/parser.h"

struct bfs_writer_target {
    uint64_t partition_id; /* 0 for any; else rows must belong there, and may leave its keys out */
    bool has_bucket;       /* rows must belong to this bucket of it, or have no key */
    uint32_t bucket;
    uint64_t shard;
    enum bfs_input_form form; /* BFS_INPUT_DETECT, unless the file's name forces one */
    bool only_adds;           /* a row that would delete, or add a column, is a bad row */
    bool skips_bad_rows;      /* whatever the table says */
};

/* One open file's stream of text. Used by one thread at a time. */
struct bfs_writer;

/* Retains the table. */
int bfs_writer_open(struct bfs_table *table, const struct bfs_writer_target *target,
                    struct bfs_writer **out, struct bfs_err *err);
/* A bad row goes to _rejects. Unless the table says to skip it, this stores the rows before it and
 * returns -EINVAL with the line, the cause and how many were stored. After any failure, every later
 * call fails in the same way. */
int bfs_writer_write(struct bfs_writer *writer, struct bfs_slice bytes, struct bfs_err *err);
/* Whether bfs_writer_finish() has work to do, such as a last row without its newline. */
bool bfs_writer_has_tail(const struct bfs_writer *writer);
/* At the last close: stores that row, unless the process that wrote it was killed.
 * Does nothing after a failure. */
int bfs_writer_finish(struct bfs_writer *writer, bool killed, struct bfs_err *err);

enum bfs_writer_ending {
    BFS_WRITER_GOES_ON,
    BFS_WRITER_ENDS,
    BFS_WRITER_IS_CUT, /* an unfinished row is a bad one */
};

/* What the bad rows and the good ones are each stored with; or NULL, to throw them away. */
struct bfs_writer_marks {
    const struct bfs_appender_mark *rejects;
    const struct bfs_appender_mark *rows;
};

/* For an appender, in place of the three above. It takes bytes or an ending, and no compressed
 * input. The rows are one log record, so the caller keeps them few. */
int bfs_writer_write_marked(struct bfs_writer *writer, struct bfs_slice bytes,
                            enum bfs_writer_ending ending, struct bfs_writer_marks marks,
                            struct bfs_err *err);
struct bfs_parser_bearings bfs_writer_bearings(const struct bfs_writer *writer);
/* The bad rows that those calls have stored. */
uint64_t bfs_writer_marked_rejects(const struct bfs_writer *writer);

/* Accepts NULL. */
void bfs_writer_close(struct bfs_writer *writer);

/* INSERT: stores all of batch or none. It has the schema of one of the table's definitions, and
 * NOT NULL is checked here. For a primary-key table, a cell may be BFS_ABSENT. Does not sync. */
int bfs_table_insert(struct bfs_table *table, const struct bfs_batch *batch, struct bfs_err *err);
