#include "fs/table/intake.h"

#include <inttypes.h>

int bfs_intake_configure(struct bfs_intake *intake, struct bfs_definition *definition,
                         struct bfs_err *err)
{
    struct bfs_presets presets;
    int rc = bfs_presets_init(&presets, definition, intake->limit.partition, err);
    struct bfs_parser_config config = { .schema = definition->schema,
                                        .form = intake->form,
                                        .presets = presets.by_column,
                                        .options = definition->config.input };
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
    return bfs_batch_init(&intake->batch, intake->definition->schema, err);
}

void bfs_intake_end(struct bfs_intake *intake)
{
    bfs_router_reset(&intake->router);
    bfs_stage_free(&intake->stage);
    bfs_batch_free(&intake->batch);
}

static int reject(struct bfs_intake *intake, const struct bfs_origin *origin,
                  const struct bfs_err *reason, struct bfs_err *err)
{
    const struct bfs_config *config = &intake->definition->config;
    if (config->on_error == BFS_ON_ERROR_FAIL) {
        intake->stopped = true;
        bfs_err_format(&intake->stop_reason, "line %" PRIu64 ": %s", origin->line, reason->text);
    }
    return bfs_rejects_add(&intake->rejects, origin, reason->text, config->rejects_max_bytes, err);
}

static int admit_step(struct bfs_intake *intake, const struct bfs_parser_step *step,
                      struct bfs_err *err)
{
    struct bfs_router *router = &intake->router;
    size_t first_row = router->rows;
    size_t admitted_before = router->admitted;
    int rc = 0;
    while (rc == 0 && !intake->stopped && router->rows < intake->batch.rows) {
        rc = bfs_router_admit(router, &intake->batch, err);
        if (rc == -EINVAL) {
            rc = reject(intake, &step->origins[router->rows - first_row], err, err);
            bfs_router_skip(router);
        }
    }
    intake->rows += router->admitted - admitted_before;
    if (rc == 0 && !intake->stopped && step->bad != NULL)
        rc = reject(intake, &step->bad->origin, &step->bad->reason, err);
    return rc;
}

int bfs_intake_stage(struct bfs_intake *intake, struct bfs_err *err)
{
    return bfs_stage_add(&intake->stage, &intake->router, &intake->batch, err);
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
