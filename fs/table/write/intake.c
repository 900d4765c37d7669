#include "fs/table/write/intake.h"

#include <inttypes.h>

#include "fs/table/catalog/evolve.h"
#include "fs/table/crew.h"
#include "fs/table/history/change_parts.h"
#include "fs/table/write/append.h"
#include "fs/table/write/restage.h"

enum {
    KEPT_BATCH_BYTES = 16 << 10
};

static bool has_key(const struct bfs_definition *definition)
{
    return definition->primary_key.count > 0;
}

int bfs_intake_configure(struct bfs_intake *intake, struct bfs_definition *definition,
                         struct bfs_err *err)
{
    static const struct bfs_parser_crew crew = { bfs_crew_processors, bfs_crew_run };
    struct bfs_presets presets;
    int rc = bfs_presets_init(&presets, definition, intake->limit.partition, err);
    struct bfs_parser_config config = { .schema = definition->schema,
                                        .form = intake->form,
                                        .presets = presets.by_column,
                                        .marks_absent = has_key(definition),
                                        .options = definition->config.input,
                                        .crew = &crew };
    if (config.form == BFS_INPUT_DETECT && definition->config.format == BFS_FORMAT_TEXT)
        config.form = BFS_INPUT_LINES;
    if (rc == 0 && intake->parser == NULL)
        rc = bfs_parser_create(&config, &intake->parser, err);
    else if (rc == 0)
        rc = bfs_parser_configure(intake->parser, &config, err);
    if (rc < 0) {
        bfs_presets_free(&presets);
        return rc;
    }
    bfs_presets_free(&intake->presets);
    intake->presets = presets;
    bfs_definition_release(intake->definition);
    intake->definition = bfs_definition_retain(definition);
    return 0;
}

void bfs_intake_free(struct bfs_intake *intake)
{
    bfs_intake_end(intake);
    bfs_batch_free(&intake->batch);
    bfs_parser_free(intake->parser);
    bfs_presets_free(&intake->presets);
    bfs_definition_release(intake->definition);
    bfs_buffer_free(&intake->rejects.lines);
    *intake = (struct bfs_intake){ .table = intake->table };
}

int bfs_intake_begin(struct bfs_intake *intake, struct bfs_err *err)
{
    intake->rows = 0;
    intake->router = (struct bfs_router){ .table = intake->table,
                                          .definition = intake->definition,
                                          .limit = intake->limit,
                                          .staged = &intake->stage.contents };
    bfs_stage_init(&intake->stage, intake->table, intake->definition);
    if (intake->batch.schema == intake->definition->schema)
        return 0;
    bfs_batch_free(&intake->batch);
    int rc = bfs_batch_init(&intake->batch, intake->definition->schema, err);
    if (rc < 0)
        bfs_batch_free(&intake->batch);
    return rc;
}

/* Making a batch costs more than parsing a row, but every open file may hold one. */
static bool is_worth_keeping(const struct bfs_batch *batch)
{
    size_t size_bytes = 0;
    for (size_t i = 0; batch->schema != NULL && i < batch->schema->count; i++) {
        const struct bfs_column *column = &batch->columns[i];
        size_bytes += sizeof(*column) + column->bytes_capacity +
                      batch->capacity * (1 + bfs_column_width(column->storage));
    }
    return size_bytes <= KEPT_BATCH_BYTES;
}

void bfs_intake_end(struct bfs_intake *intake)
{
    bfs_router_reset(&intake->router);
    bfs_stage_free(&intake->stage);
    bfs_spool_free(&intake->spool);
    bfs_buffer_free(&intake->types);
    intake->batch.rows = 0;
    if (!is_worth_keeping(&intake->batch))
        bfs_batch_free(&intake->batch);
}

static int reject(struct bfs_intake *intake, const struct bfs_origin *origin,
                  const struct bfs_err *reason, struct bfs_err *err)
{
    const struct bfs_config *config = &intake->definition->config;
    if (config->on_error == BFS_ON_ERROR_FAIL && !intake->skips_bad_rows) {
        intake->stopped = true;
        bfs_err_format(&intake->stop_reason, "line %" PRIu64 ": %s", origin->line, reason->text);
    }
    return bfs_rejects_add(&intake->rejects, origin, reason->text, config->rejects_max_bytes, err);
}

/* What the parser leaves to the table. Returns 1 if the row is wanted, 0 if it is to be passed over
 * in silence, or -EINVAL. */
static int judge(const struct bfs_intake *intake, size_t row, enum bfs_change_type type,
                 struct bfs_err *err)
{
    const struct bfs_definition *definition = intake->definition;
    bool removes = bfs_change_type_removes(type);
    if (removes && bfs_definition_delete_behavior(definition) == BFS_DELETES_IGNORED)
        return 0;
    if (removes && bfs_definition_delete_behavior(definition) == BFS_DELETES_DISABLED)
        return bfs_err_set(
            err, -EINVAL, "it is a delete, which %s; set ignore-delete to true to drop such rows",
            has_key(definition) ? "table.delete.behavior forbids" : "an append table cannot take");
    if (removes && intake->only_adds)
        return bfs_err_set(err, -EINVAL,
                           "it is a delete, which only the table's owner or root may write");
    if (!has_key(definition))
        return 1;
    /* A delete needs only its key. */
    size_t count = removes ? definition->primary_key.count : definition->schema->count;
    for (size_t i = 0; i < count; i++) {
        size_t column = removes ? definition->primary_key.columns[i] : i;
        if (definition->schema->fields[column].not_null && intake->batch.columns[column].nulls[row])
            return bfs_err_set(
                err, -EINVAL,
                "column %s: it is NOT NULL, and the row has no value for it; give one",
                definition->schema->fields[column].name);
    }
    return 1;
}

/* Admits rows up to end_row, setting aside those that the router refuses. */
static int admit_rows(struct bfs_intake *intake, const struct bfs_origin *origins, size_t first_row,
                      size_t end_row, struct bfs_err *err)
{
    struct bfs_router *router = &intake->router;
    struct bfs_batch leading = intake->batch;
    leading.rows = end_row;
    int rc;
    do {
        size_t row = router->rows;
        rc = bfs_router_admit(router, &leading, err);
        intake->rows += router->rows - row;
        for (; has_key(intake->definition) && row < router->rows; row++)
            bfs_buffer_put_u8(&intake->types, (uint8_t)origins[row - first_row].change);
        if (rc == -EINVAL) {
            rc = reject(intake, &origins[router->rows - first_row], err, err);
            bfs_router_skip(router);
        }
    } while (rc == 0 && !intake->stopped && router->rows < end_row);
    return rc < 0 ? rc : bfs_buffer_check(&intake->types, err);
}

/* Brings all that has been gathered under the table's present definition. */
static int catch_up(struct bfs_intake *intake, struct bfs_err *err)
{
    bfs_router_keep_admitted(&intake->router, &intake->batch);
    int rc = bfs_restage_catch_up(&intake->stage, err);
    if (rc == 0)
        rc = bfs_intake_configure(intake, intake->stage.definition, err);
    if (rc < 0)
        return rc;
    intake->router.definition = intake->definition;
    const struct bfs_batch *rows = &intake->batch;
    struct bfs_batch converted;
    rc = bfs_append_conform(intake->definition, &rows, &converted, err);
    if (rows == &converted) {
        bfs_batch_free(&intake->batch);
        intake->batch = converted;
    } else {
        bfs_batch_free(&converted);
    }
    return rc < 0 ? rc : bfs_router_admit(&intake->router, &intake->batch, err);
}

/* Adds the columns that the step's last row wants, and has the row read again. */
static int add_columns(struct bfs_intake *intake, const struct bfs_parser_step *step,
                       struct bfs_err *err)
{
    struct bfs_err reason;
    int rc = intake->only_adds
                 ? bfs_err_set(&reason, -EINVAL,
                               "it needs a new column, which only the table's owner "
                               "or root may add; ask them to")
                 : bfs_table_add_missing_columns(intake->table, step->wanted, &reason);
    if (rc == -EINVAL)
        return reject(intake, &step->bad->origin, &reason, err);
    if (rc < 0) {
        *err = reason;
        return rc;
    }
    struct bfs_schema *before = bfs_schema_retain(intake->definition->schema);
    rc = catch_up(intake, err);
    if (rc == 0 && intake->definition->schema == before)
        rc = reject(intake, &step->bad->origin, &step->bad->reason, err);
    else if (rc == 0)
        bfs_parser_repeat(intake->parser);
    bfs_schema_release(before);
    return rc;
}

static int admit_step(struct bfs_intake *intake, const struct bfs_parser_step *step,
                      struct bfs_err *err)
{
    size_t first_row = intake->router.rows;
    bool judges_all = has_key(intake->definition);
    int rc = 0;
    for (size_t i = 0; rc == 0 && !intake->stopped && i < step->rows; i++) {
        struct bfs_err reason;
        enum bfs_change_type type = step->origins[i].change;
        int verdict =
            judges_all || type != BFS_INSERT ? judge(intake, first_row + i, type, &reason) : 1;
        if (verdict > 0)
            continue;
        rc = admit_rows(intake, step->origins, first_row, first_row + i, err);
        if (rc == 0 && !intake->stopped && verdict < 0)
            rc = reject(intake, &step->origins[i], &reason, err);
        if (rc == 0 && intake->router.rows == first_row + i)
            bfs_router_skip(&intake->router);
    }
    if (rc == 0 && !intake->stopped)
        rc = admit_rows(intake, step->origins, first_row, intake->batch.rows, err);
    if (rc == 0 && !intake->stopped && step->wanted != NULL)
        rc = add_columns(intake, step, err);
    else if (rc == 0 && !intake->stopped && step->bad != NULL)
        rc = reject(intake, &step->bad->origin, &step->bad->reason, err);
    return rc;
}

int bfs_intake_stage(struct bfs_intake *intake, struct bfs_err *err)
{
    if (!has_key(intake->definition))
        return bfs_stage_add(&intake->stage, &intake->router, &intake->batch, err);
    bfs_router_keep_admitted(&intake->router, &intake->batch);
    int rc = intake->batch.rows == 0
                 ? 0
                 : bfs_spool_add(&intake->spool, intake->table->store, &intake->batch,
                                 (const uint8_t *)intake->types.data, err);
    intake->batch.rows = intake->types.size = 0;
    return rc;
}

static int store_keyed(struct bfs_intake *intake, struct bfs_err *err)
{
    if (intake->spool.size_bytes == 0) {
        bfs_router_keep_admitted(&intake->router, &intake->batch);
        return intake->batch.rows == 0
                   ? 0
                   : bfs_append_keyed(intake->table, intake->limit, &intake->batch,
                                      (const uint8_t *)intake->types.data, err);
    }
    int rc = bfs_intake_stage(intake, err);
    if (rc < 0)
        return rc;
    struct bfs_change change;
    bfs_change_init(&change, intake->table);
    rc = bfs_change_add_spool(&change, &intake->spool, err);
    if (rc == 0)
        rc = bfs_change_commit(&change, err);
    bfs_change_release(&change);
    return rc;
}

int bfs_intake_store(struct bfs_intake *intake, struct bfs_err *err)
{
    if (has_key(intake->definition))
        return store_keyed(intake, err);
    if (intake->stage.deliveries == 0)
        return bfs_append_admitted(&intake->router, &intake->batch, err);
    int rc = bfs_intake_stage(intake, err);
    return rc < 0 ? rc : bfs_stage_publish(&intake->stage, NULL, err);
}

static int gather(struct bfs_intake *intake, size_t batch_bytes, struct bfs_err *err)
{
    int rc = 0;
    while (rc == 0 && !intake->stopped) {
        struct bfs_parser_step step;
        rc = bfs_parser_next(intake->parser, &intake->batch, &step, err);
        if (rc < 0 && rc != -ENOMEM) {
            intake->stopped = true;
            intake->stop_reason = *err;
            return 0;
        }
        if (rc <= 0)
            break;
        rc = admit_step(intake, &step, err);
        if (rc == 0 && bfs_batch_size_bytes(&intake->batch) > batch_bytes)
            rc = bfs_intake_stage(intake, err);
    }
    return rc;
}

int bfs_intake_take(struct bfs_intake *intake, struct bfs_slice bytes, size_t batch_bytes,
                    struct bfs_err *err)
{
    if (!intake->stopped)
        bfs_parser_feed(intake->parser, bytes);
    return gather(intake, batch_bytes, err);
}

int bfs_intake_take_last(struct bfs_intake *intake, bool killed, size_t batch_bytes,
                         struct bfs_err *err)
{
    if (intake->stopped)
        return 0;
    if (killed)
        bfs_parser_cut_short(intake->parser, "its writer was killed before the end of the row, so "
                                             "it may be cut short; write it again");
    else if (intake->definition->config.final_newline == BFS_NEWLINE_REQUIRED)
        bfs_parser_cut_short(intake->parser,
                             "it does not end with a newline, which "
                             "input.final-newline requires; write it again with one");
    else
        bfs_parser_finish(intake->parser);
    return gather(intake, batch_bytes, err);
}
