/* One write is one commit. Its rows are gathered in a batch and logged as one record; if they
 * outgrow the batch, as a few bytes of input can for a wide table, they go through a stage. */
#include "fs/table/writer.h"

#include <inttypes.h>

#include "fs/table/append.h"
#include "fs/table/flusher.h"
#include "fs/table/presets.h"
#include "fs/table/stage.h"

enum {
    LARGEST_LOGGED_BYTES = 16 << 20
};

struct bfs_writer {
    struct bfs_table *table;
    struct bfs_writer_target target;
    char *partition_name;              /* or NULL for any */
    struct bfs_definition *definition; /* that the parser is configured for */
    struct bfs_presets presets;
    struct bfs_parser *parser;
    uint64_t rows_stored;
    int failure;
    struct bfs_err failure_reason;
};

/* The rows of one write. */
struct gathering {
    struct bfs_writer *writer;
    struct bfs_batch batch;
    struct bfs_router router;
    struct bfs_stage stage;
    uint64_t rows;
    uint64_t bad_line; /* or 0 */
    struct bfs_err bad_reason;
};

static int configure(struct bfs_writer *writer, struct bfs_definition *definition,
                     struct bfs_err *err)
{
    struct bfs_presets presets;
    int rc = bfs_presets_init(&presets, definition, writer->partition_name, err);
    struct bfs_parser_config config = { .schema = definition->schema,
                                        .form = writer->target.form,
                                        .presets = presets.by_column };
    if (config.form == BFS_INPUT_DETECT && definition->config.format == BFS_FORMAT_TEXT)
        config.form = BFS_INPUT_LINES;
    if (rc == 0 && writer->parser == NULL)
        rc = bfs_parser_create(&config, &writer->parser, err);
    else if (rc == 0)
        rc = bfs_parser_configure(writer->parser, &config, err);
    if (rc < 0) {
        bfs_presets_free(&presets);
        return rc;
    }
    bfs_presets_free(&writer->presets);
    writer->presets = presets;
    bfs_definition_release(writer->definition);
    writer->definition = bfs_definition_retain(definition);
    return 0;
}

static int check_target(struct bfs_writer *writer, struct bfs_err *err)
{
    const struct bfs_writer_target *target = &writer->target;
    if (target->partition_id == 0)
        return 0;
    const struct bfs_partition *partition =
        bfs_contents_find_id(&writer->table->contents, target->partition_id);
    /* The table's own _append goes on when a draft becomes partitioned. */
    if (!target->has_bucket && writer->partition_name == NULL &&
        (partition == NULL ? writer->definition != NULL : partition->name[0] == '\0'))
        return 0;
    if (partition == NULL || (target->has_bucket && target->bucket >= partition->bucket_count))
        return bfs_err_set(err, -ENOENT,
                           "the partition of this file has been dropped; write to the table's "
                           "_append, or make it again");
    if (writer->partition_name == NULL &&
        (writer->partition_name = strdup(partition->name)) == NULL)
        return bfs_err_memory(err);
    return 0;
}

/* Takes in whatever has been altered since the last write. */
static int catch_up(struct bfs_writer *writer, struct bfs_err *err)
{
    int rc = bfs_table_lock(writer->table, err);
    if (rc < 0)
        return rc;
    struct bfs_definition *definition = bfs_definition_retain(writer->table->definition);
    rc = check_target(writer, err);
    bfs_table_unlock(writer->table);
    if (rc == 0 && definition != writer->definition)
        rc = configure(writer, definition, err);
    bfs_definition_release(definition);
    return rc;
}

int bfs_writer_open(struct bfs_table *table, const struct bfs_writer_target *target,
                    struct bfs_writer **out, struct bfs_err *err)
{
    struct bfs_writer *writer = *out = calloc(1, sizeof(*writer));
    if (writer == NULL)
        return bfs_err_memory(err);
    writer->table = bfs_table_retain(table);
    writer->target = *target;
    int rc = catch_up(writer, err);
    if (rc < 0) {
        bfs_writer_close(writer);
        *out = NULL;
    }
    return rc;
}

void bfs_writer_close(struct bfs_writer *writer)
{
    if (writer == NULL)
        return;
    bfs_parser_free(writer->parser);
    bfs_presets_free(&writer->presets);
    bfs_definition_release(writer->definition);
    bfs_table_release(writer->table);
    free(writer->partition_name);
    free(writer);
}

static int admit_step(struct gathering *gathering, const struct bfs_parser_step *step,
                      struct bfs_err *err)
{
    struct bfs_router *router = &gathering->router;
    size_t first_row = router->rows;
    int rc = bfs_router_admit(router, &gathering->batch, err);
    gathering->rows += router->rows - first_row;
    if (rc == -EINVAL) {
        gathering->bad_line = step->origins[router->rows - first_row].line;
        gathering->bad_reason = *err;
        return 0;
    }
    if (rc == 0 && step->bad != NULL) {
        gathering->bad_line = step->bad->origin.line;
        gathering->bad_reason = step->bad->reason;
    }
    return rc;
}

static int gather(struct gathering *gathering, struct bfs_err *err)
{
    struct bfs_parser_step step;
    int rc = 0;
    while (rc == 0 && gathering->bad_line == 0) {
        rc = bfs_parser_next(gathering->writer->parser, &gathering->batch, &step, err);
        if (rc <= 0)
            break;
        rc = admit_step(gathering, &step, err);
        if (rc == 0 && bfs_batch_size_bytes(&gathering->batch) > LARGEST_LOGGED_BYTES)
            rc = bfs_stage_add(&gathering->stage, &gathering->router, &gathering->batch, err);
    }
    return rc;
}

static int store_gathered(struct gathering *gathering, struct bfs_err *err)
{
    if (gathering->stage.deliveries == 0)
        return bfs_append_admitted(&gathering->router, &gathering->batch, err);
    int rc = bfs_stage_add(&gathering->stage, &gathering->router, &gathering->batch, err);
    return rc < 0 ? rc : bfs_stage_publish(&gathering->stage, err);
}

/* Stores the rows that the parser has been fed, up to the first bad one. */
static int store_rows(struct bfs_writer *writer, struct bfs_err *err)
{
    struct gathering gathering = { .writer = writer };
    gathering.router = (struct bfs_router){
        .table = writer->table,
        .definition = writer->definition,
        .limit = { writer->partition_name, writer->target.has_bucket, writer->target.bucket },
        .staged = &gathering.stage.contents,
    };
    bfs_stage_init(&gathering.stage, writer->table, writer->definition);
    int rc = bfs_batch_init(&gathering.batch, writer->definition->schema, err);
    if (rc == 0)
        rc = gather(&gathering, err);
    if (rc == 0)
        rc = store_gathered(&gathering, err);
    if (rc == 0)
        writer->rows_stored += gathering.rows;
    if (rc == 0 && gathering.bad_line != 0)
        rc = bfs_err_set(err, -EINVAL, "line %" PRIu64 ": %s", gathering.bad_line,
                         gathering.bad_reason.text);
    bfs_router_reset(&gathering.router);
    bfs_stage_free(&gathering.stage);
    bfs_batch_free(&gathering.batch);
    return rc;
}

/* A writer that went on after a failure would leave a gap, or send the same rows again. */
static int remember(struct bfs_writer *writer, int rc, struct bfs_err *err)
{
    if (rc == 0)
        return 0;
    bfs_err_append(err, " (%" PRIu64 " %s stored before it)", writer->rows_stored,
                   writer->rows_stored == 1 ? "row was" : "rows were");
    writer->failure = rc;
    writer->failure_reason = *err;
    return rc;
}

static int get_ready(struct bfs_writer *writer, struct bfs_err *err)
{
    int rc = bfs_flusher_wait_for_room(writer->table->store->flusher, err);
    return rc < 0 ? rc : catch_up(writer, err);
}

int bfs_writer_write(struct bfs_writer *writer, struct bfs_slice bytes, struct bfs_err *err)
{
    if (writer->failure < 0) {
        *err = writer->failure_reason;
        return writer->failure;
    }
    int rc = get_ready(writer, err);
    if (rc == 0) {
        bfs_parser_feed(writer->parser, bytes);
        rc = store_rows(writer, err);
    }
    return remember(writer, rc, err);
}

bool bfs_writer_has_tail(const struct bfs_writer *writer)
{
    return writer->failure == 0 && bfs_parser_has_tail(writer->parser);
}

int bfs_writer_finish(struct bfs_writer *writer, bool killed, struct bfs_err *err)
{
    if (!bfs_writer_has_tail(writer))
        return 0;
    int rc = killed ? bfs_err_set(err, -EINVAL,
                                  "the writer was killed in the middle of a row, which is left "
                                  "out; write that row again")
                    : get_ready(writer, err);
    if (rc == 0) {
        bfs_parser_finish(writer->parser);
        rc = store_rows(writer, err);
    }
    return remember(writer, rc, err);
}
