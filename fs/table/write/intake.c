#include "fs/table/write/intake.h"

#include <assert.h>
#include <inttypes.h>

#include "fs/table/catalog/evolve.h"
#include "fs/table/catalog/rules_lake.h"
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
    int rc = intake->file_name != NULL
                 ? bfs_presets_init_from_path(&presets, definition, intake->file_name, err)
                 : bfs_presets_init(&presets, definition, intake->limit.partition, err);
    struct bfs_parser_config config = { .schema = definition->schema,
                                        .form = intake->form,
                                        .presets = presets.by_column,
                                        .marks_absent = has_key(definition),
                                        .is_load = intake->kind == BFS_INTAKE_LOAD,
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

void bfs_held_update_free(struct bfs_held_update *update)
{
    bfs_batch_free(&update->row);
    bfs_buffer_free(&update->raw);
    *update = (struct bfs_held_update){ 0 };
}

void bfs_intake_free(struct bfs_intake *intake)
{
    bfs_intake_end(intake);
    bfs_held_update_free(&intake->held);
    bfs_batch_free(&intake->batch);
    bfs_parser_free(intake->parser);
    bfs_presets_free(&intake->presets);
    bfs_definition_release(intake->definition);
    bfs_buffer_free(&intake->rejects.lines);
    *intake = (struct bfs_intake){ .table = intake->table };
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
    free(intake->lines.items);
    memset(&intake->lines, 0, sizeof(intake->lines));
    bfs_held_update_free(&intake->last_update);
    intake->batch.rows = 0;
    if (!is_worth_keeping(&intake->batch))
        bfs_batch_free(&intake->batch);
}

/* The rows that the end of a writer's input brings out have been acknowledged. */
static bool stops_at_bad_row(const struct bfs_intake *intake)
{
    enum bfs_on_error rule = intake->definition->config.on_error;
    if (intake->kind == BFS_INTAKE_LOAD)
        return rule != BFS_ON_ERROR_SKIP;
    return intake->kind == BFS_INTAKE_WRITE && rule == BFS_ON_ERROR_FAIL && !intake->has_ended;
}

static int set_aside(struct bfs_intake *intake, const struct bfs_origin *origin,
                     const struct bfs_err *reason, struct bfs_err *err)
{
    const struct bfs_config *config = &intake->definition->config;
    if (config->on_error != BFS_ON_ERROR_SKIP && intake->bad.count++ == 0)
        bfs_err_format(&intake->bad.first, "line %" PRIu64 ": %s", origin->line, reason->text);
    if (stops_at_bad_row(intake)) {
        intake->stopped = true;
        intake->stop_reason = intake->bad.first;
    }
    if (intake->repeated_rejects > 0 && intake->rows == 0) {
        intake->repeated_rejects--;
        return 0;
    }
    return bfs_rejects_add(&intake->rejects, origin, reason->text, config->rejects_max_bytes, err);
}

static bool ends_within_update(const struct bfs_intake *intake)
{
    return intake->types.size > 0 &&
           intake->types.data[intake->types.size - 1] == BFS_UPDATE_BEFORE;
}

/* Half an update would delete the row that it was to change. */
static int reject_last_update(struct bfs_intake *intake, struct bfs_err *err)
{
    struct bfs_origin origin = { intake->last_update.line,
                                 bfs_buffer_slice(&intake->last_update.raw), BFS_UPDATE_BEFORE };
    struct bfs_err reason;
    bfs_err_format(&reason, "the +U after this -U is bad or never came; write both again");
    bfs_router_retract(&intake->router);
    intake->types.size--;
    intake->rows -= intake->rows > 0;
    return set_aside(intake, &origin, &reason, err);
}

static int reject(struct bfs_intake *intake, const struct bfs_origin *origin,
                  const struct bfs_err *reason, struct bfs_err *err)
{
    int rc = set_aside(intake, origin, reason, err);
    bool spoils_update = origin->change == BFS_UPDATE_AFTER && ends_within_update(intake);
    return rc == 0 && spoils_update ? reject_last_update(intake, err) : rc;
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
    int rc = removes ? 0 : bfs_rules_check_lake_keys(definition, &intake->batch, row, row + 1, err);
    return rc < 0 ? rc : 1;
}

static int note_types(struct bfs_intake *intake, const struct bfs_origin *origins, size_t count,
                      struct bfs_err *err)
{
    intake->lines.count = intake->types.size;
    if (!BFS_RESERVE(&intake->lines, count))
        return bfs_err_memory(err);
    for (size_t i = 0; i < count; i++) {
        bfs_buffer_put_u8(&intake->types, (uint8_t)origins[i].change);
        intake->lines.items[intake->lines.count++] = origins[i].line;
    }
    struct bfs_held_update *update = &intake->last_update;
    if (count > 0 && origins[count - 1].change == BFS_UPDATE_BEFORE) {
        update->line = origins[count - 1].line;
        update->raw.size = 0;
        bfs_buffer_put(&update->raw, origins[count - 1].raw.data, origins[count - 1].raw.size);
    }
    return intake->types.failed || update->raw.failed ? bfs_err_memory(err) : 0;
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
        if (has_key(intake->definition) &&
            note_types(intake, origins + (row - first_row), router->rows - row, err) < 0)
            return -ENOMEM;
        if (rc == -EINVAL) {
            rc = reject(intake, &origins[router->rows - first_row], err, err);
            bfs_router_skip(router);
        }
    } while (rc == 0 && !intake->stopped && router->rows < end_row);
    return rc;
}

static int admit_held_update(struct bfs_intake *intake, struct bfs_err *err)
{
    const struct bfs_batch *row = &intake->held.row;
    struct bfs_batch converted;
    struct bfs_origin origin = { intake->held.line, bfs_buffer_slice(&intake->held.raw),
                                 BFS_UPDATE_BEFORE };
    int rc = bfs_append_conform(intake->definition, &row, &converted, err);
    if (rc == 0)
        rc = bfs_batch_append(&intake->batch, row, err);
    bfs_batch_free(&converted);
    if (rc == 0)
        rc = admit_rows(intake, &origin, 0, 1, err);
    intake->rows = 0; /* it was counted when it came */
    return rc;
}

int bfs_intake_begin(struct bfs_intake *intake, struct bfs_err *err)
{
    intake->rows = intake->bad.count = 0;
    intake->has_ended = false;
    intake->router = (struct bfs_router){ .table = intake->table,
                                          .definition = intake->definition,
                                          .limit = intake->limit,
                                          .staged = &intake->stage.contents };
    bfs_stage_init(&intake->stage, intake->table, intake->definition);
    int rc = 0;
    if (intake->batch.schema != intake->definition->schema) {
        bfs_batch_free(&intake->batch);
        rc = bfs_batch_init(&intake->batch, intake->definition->schema, err);
    }
    if (rc < 0)
        bfs_batch_free(&intake->batch);
    return rc == 0 && intake->held.row.rows > 0 ? admit_held_update(intake, err) : rc;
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
        if (verdict > 0 && intake->repeated_rows == 0)
            continue;
        intake->repeated_rows -= verdict > 0;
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

/* Leaves in the batch just the admitted rows, each with its type. */
static void compact_keyed(struct bfs_intake *intake)
{
    bfs_router_keep_admitted(&intake->router, &intake->batch);
    assert(intake->batch.rows == intake->types.size);
}

/* Moves all but the last kept_rows of a compacted batch. */
static int spool_rows(struct bfs_intake *intake, size_t kept_rows, struct bfs_err *err)
{
    struct bfs_batch leading = intake->batch;
    leading.rows -= kept_rows;
    if (leading.rows == 0)
        return 0;
    int rc = bfs_spool_add(&intake->spool, intake->table->store, &leading,
                           (const uint8_t *)intake->types.data, err);
    bfs_batch_cut(&intake->batch, 0, leading.rows);
    bfs_buffer_drop(&intake->types, leading.rows);
    return rc;
}

int bfs_intake_stage(struct bfs_intake *intake, struct bfs_err *err)
{
    if (!has_key(intake->definition))
        return bfs_stage_add(&intake->stage, &intake->router, &intake->batch, err);
    compact_keyed(intake);
    /* A killed writer's last -U has yet to be rejected, so only a load's end lets go of one. */
    bool is_final = intake->has_ended && intake->kind == BFS_INTAKE_LOAD;
    int rc = spool_rows(intake, !is_final && ends_within_update(intake), err);
    return rc < 0 ? rc : bfs_router_admit(&intake->router, &intake->batch, err);
}

/* Takes a last -U out of the batch, unless the input has ended. The caller frees *update. */
static int hold_back(struct bfs_intake *intake, struct bfs_held_update *update, struct bfs_err *err)
{
    *update = (struct bfs_held_update){ 0 };
    compact_keyed(intake);
    if (intake->has_ended || !ends_within_update(intake))
        return 0;
    *update = intake->last_update;
    intake->last_update = (struct bfs_held_update){ 0 };
    uint32_t last = (uint32_t)intake->batch.rows - 1;
    int rc = bfs_batch_init(&update->row, intake->batch.schema, err);
    if (rc == 0)
        rc = bfs_batch_gather(&update->row, &intake->batch, &last, 1, err);
    intake->batch.rows = intake->types.size = last;
    return rc;
}

static void put_mark(void *context, struct bfs_commit *commit)
{
    const struct bfs_intake *intake = context;
    if (intake->limit.mark != NULL)
        bfs_appender_mark_put(commit, intake->limit.mark);
}

/* The row's own text is gone by the time that it is merged, so it is printed again. */
static int reject_unmerged(void *context, size_t row, struct bfs_err *err)
{
    struct bfs_intake *intake = context;
    if (stops_at_bad_row(intake))
        return -EINVAL;
    struct bfs_err reason = *err;
    struct bfs_buffer text = { 0 };
    bool removes = bfs_change_type_removes((uint8_t)intake->types.data[row]);
    if (removes)
        bfs_buffer_put_text(&text, "{\"" BFS_CHANGE_TYPE_FIELD "\":\"-D\"");
    size_t brace = text.size;
    bfs_print_rows(&intake->batch, row, 1, BFS_FORMAT_JSONL, &text);
    if (removes && !text.failed)
        text.data[brace] = ',';
    struct bfs_origin origin = { intake->lines.items[row], bfs_slice_trim(bfs_buffer_slice(&text)),
                                 BFS_INSERT };
    int rc = text.failed ? bfs_err_memory(err) : set_aside(intake, &origin, &reason, err);
    bfs_buffer_free(&text);
    intake->rows--;
    return rc < 0 ? rc : bfs_rejects_store(&intake->rejects, intake->table, err);
}

static int store_keyed(struct bfs_intake *intake, struct bfs_err *err)
{
    struct bfs_upsert_rejecter rejecter = { reject_unmerged, intake };
    if (intake->spool.size_bytes == 0)
        return intake->batch.rows == 0
                   ? 0
                   : bfs_append_keyed(intake->table, intake->limit, &intake->batch,
                                      (const uint8_t *)intake->types.data, &rejecter, err);
    int rc = spool_rows(intake, 0, err);
    if (rc < 0)
        return rc;
    struct bfs_change change;
    bfs_change_init(&change, intake->table);
    rc = bfs_change_add_spool(&change, &intake->spool, err);
    if (rc == 0)
        rc = intake->limit.mark == NULL ? bfs_change_commit(&change, err)
                                        : bfs_change_publish(&change, put_mark, intake, err);
    bfs_change_release(&change);
    return rc;
}

static int conclude_keyed(struct bfs_intake *intake, bool stores, struct bfs_err *err)
{
    struct bfs_held_update update;
    int rc = hold_back(intake, &update, err);
    if (rc == 0 && stores)
        rc = store_keyed(intake, err);
    bfs_held_update_free(rc < 0 ? &update : &intake->held);
    if (rc == 0)
        intake->held = update;
    return rc;
}

int bfs_intake_store(struct bfs_intake *intake, struct bfs_err *err)
{
    if (has_key(intake->definition))
        return conclude_keyed(intake, true, err);
    intake->router.limit.mark = intake->limit.mark;
    if (intake->stage.deliveries == 0)
        return bfs_append_admitted(&intake->router, &intake->batch, err);
    struct bfs_stage_companions mark = { .put = put_mark, .context = intake };
    int rc = bfs_intake_stage(intake, err);
    return rc < 0 ? rc : bfs_stage_publish(&intake->stage, &mark, err);
}

int bfs_intake_discard(struct bfs_intake *intake, struct bfs_err *err)
{
    return has_key(intake->definition) ? conclude_keyed(intake, false, err) : 0;
}

static int gather(struct bfs_intake *intake, size_t batch_bytes, struct bfs_err *err)
{
    int rc = 0;
    while (rc == 0 && !intake->stopped) {
        struct bfs_parser_step step;
        rc = bfs_parser_next(intake->parser, &intake->batch, &step, err);
        if (rc < 0 && rc != -ENOMEM) {
            intake->stopped = intake->is_unreadable = true;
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
    intake->has_ended = true;
    if (killed)
        bfs_parser_cut_short(intake->parser,
                             "its input was cut off before the end of the row (its writer was "
                             "killed, a write failed, or the daemon stopped); write it again");
    else if (intake->definition->config.final_newline == BFS_NEWLINE_REQUIRED)
        bfs_parser_cut_short(intake->parser,
                             "it does not end with a newline, which "
                             "input.final-newline requires; write it again with one");
    else
        bfs_parser_finish(intake->parser);
    int rc = gather(intake, batch_bytes, err);
    return rc == 0 && killed && ends_within_update(intake) ? reject_last_update(intake, err) : rc;
}
