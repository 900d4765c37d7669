#include "fs/sql/query/binder.h"

static int make_empty(struct bfs_query_plan *plan, struct bfs_err *err)
{
    struct bfs_schema **schemas[] = { &plan->input_schema, &plan->grouping.keys,
                                      &plan->grouping.schema, &plan->result_schema };
    for (size_t i = 0; i < BFS_COUNT(schemas); i++) {
        *schemas[i] = bfs_schema_create();
        if (*schemas[i] == NULL)
            return bfs_err_memory(err);
    }
    int rc = bfs_formulas_init(&plan->fed, err);
    return rc < 0 ? rc : bfs_formulas_init(&plan->outputs, err);
}

/* Why the query cannot be continuous, or NULL. */
static const char *obstacle_to_emit(const struct bfs_binder *binder)
{
    const struct bfs_sql_select *select = binder->select;
    const struct bfs_query_plan *plan = binder->plan;
    if (plan->source_count > 1)
        return "a JOIN cannot have an EMIT; joining streams is Spark's job, over the lake, and "
               "here a JOIN reads one moment";
    if (select->from.snapshot.text != NULL)
        return "a snapshot gets no new rows; leave out AS OF or EMIT";
    if (plan->sources[BFS_QUERY_LEFT].definition->primary_key.count > 0)
        return "EMIT cannot take back the rows that a primary-key table replaces; leave it out, or "
               "follow the table's _changelog";
    if (select->analyzes)
        return "EXPLAIN ANALYZE waits for the end, and with EMIT there is none; leave one out";
    if (select->order_by.count > 0 && select->limit != UINT64_MAX)
        return "with EMIT, LIMIT ends the query and ORDER BY sorts each emission, so together they "
               "give no top rows; leave one out";
    return NULL;
}

static int check_emit(struct bfs_binder *binder, struct bfs_err *err)
{
    if (!bfs_query_plan_is_continuous(binder->plan))
        return 0;
    const char *obstacle = obstacle_to_emit(binder);
    binder->run->place = binder->select->emit.place;
    return obstacle == NULL ? 0 : bfs_err_set(err, -ENOTSUP, "%s", obstacle);
}

int bfs_query_plan_bind(struct bfs_query_plan *plan, struct bfs_sql_run *run, struct bfs_err *err)
{
    static int (*const steps[])(struct bfs_binder *, struct bfs_err *) = {
        bfs_binder_bind_sources,  check_emit, bfs_binder_bind_outputs, bfs_binder_bind_conditions,
        bfs_binder_bind_settings,
    };
    struct bfs_binder binder = { .run = run, .select = &run->statement->select, .plan = plan };
    plan->emit = binder.select->emit;
    plan->limit = binder.select->limit;
    int rc = make_empty(plan, err);
    for (size_t i = 0; rc == 0 && i < BFS_COUNT(steps); i++)
        rc = steps[i](&binder, err);
    free(binder.items.items);
    bfs_arena_free(&binder.arena);
    return rc;
}

void bfs_query_plan_free(struct bfs_query_plan *plan)
{
    for (size_t i = 0; i < plan->source_count; i++) {
        struct bfs_query_source *source = &plan->sources[i];
        bfs_formulas_free(&source->join_keys);
        bfs_expression_release(source->filter);
        bfs_schema_release(source->scanned);
        bfs_definition_release(source->definition);
        bfs_table_release(source->table);
    }
    bfs_schema_release(plan->window.schema);
    free(plan->inputs.items);
    bfs_schema_release(plan->input_schema);
    bfs_expression_release(plan->filter);
    bfs_formulas_free(&plan->fed);
    bfs_schema_release(plan->grouping.keys);
    free(plan->grouping.calls.items);
    bfs_schema_release(plan->grouping.schema);
    free(plan->shuffle_by.items);
    bfs_expression_release(plan->having);
    bfs_formulas_free(&plan->outputs);
    bfs_schema_release(plan->result_schema);
    free(plan->order.items);
}

const struct bfs_field *bfs_query_plan_key_field(const struct bfs_query_plan *plan, size_t key)
{
    const struct bfs_expression *expression = plan->fed.items.items[key];
    if (expression->kind != BFS_EXPRESSION_COLUMN ||
        plan->inputs.items[expression->column].origin != BFS_QUERY_LEFT)
        return NULL;
    return &plan->input_schema->fields[expression->column];
}
