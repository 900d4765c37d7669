/* Text on its way into a table: parsed, routed and gathered, with its bad rows set aside. This is
 * what a writer and an upload share. For one thread at a time; it must not be moved. */
#pragma once

#include "fs/table/write/presets.h"
#include "fs/table/write/rejects.h"
#include "fs/table/write/spool.h"
#include "fs/table/write/stage.h"

/* Set the first four members, which are borrowed, and zero the rest. */
struct bfs_intake {
    struct bfs_table *table;
    struct bfs_route_limit limit;
    enum bfs_input_form form;
    bool only_adds; /* it is not the owner's, so a row that deletes or needs a new column is bad */
    bool skips_bad_rows; /* whatever the table says */

    struct bfs_definition *definition; /* retained: the one that the parser is configured for */
    struct bfs_presets presets;
    struct bfs_parser *parser;
    struct bfs_rejects rejects;
    bool stopped; /* at a bad row, or at input that cannot be read on from */
    struct bfs_err stop_reason;

    /* The rows between begin and end. */
    struct bfs_batch batch;
    struct bfs_router router;
    struct bfs_stage stage;
    uint64_t rows;
    /* A primary-key table's go to a spool and not a stage, and each admitted one has a type. */
    struct bfs_spool spool;
    struct bfs_buffer types;
};

/* Not between begin and end, where only adding a column that the input asks for does this. Makes
 * the parser, or has it go on under another definition. */
int bfs_intake_configure(struct bfs_intake *intake, struct bfs_definition *definition,
                         struct bfs_err *err);
void bfs_intake_free(struct bfs_intake *intake);

/* End it even after a failure. Ending discards the rows that were not stored. */
int bfs_intake_begin(struct bfs_intake *intake, struct bfs_err *err);
void bfs_intake_end(struct bfs_intake *intake);

/* Gathers the rows of more input, unless it has stopped. Whenever the batch holds more than
 * batch_bytes, its rows move on to the stage. */
int bfs_intake_take(struct bfs_intake *intake, struct bfs_slice bytes, size_t batch_bytes,
                    struct bfs_err *err);
/* The same at the end of the input. */
int bfs_intake_take_last(struct bfs_intake *intake, bool killed, size_t batch_bytes,
                         struct bfs_err *err);
/* Moves the batch's rows on to the stage. */
int bfs_intake_stage(struct bfs_intake *intake, struct bfs_err *err);
/* Stores the rows in one commit, through the log if they are all in the batch. */
int bfs_intake_store(struct bfs_intake *intake, struct bfs_err *err);
