/* SELECT: a scan that is opened when the statement runs, and drawn on as it is read. */
#include "fs/sql/bind.h"
#include "fs/sql/explain.h"
#include "fs/sql/run.h"
#include "layout/expression/evaluate.h"

struct query {
    struct bfs_result result;
    struct bfs_schema *scanned; /* each column that the list needs, once */
    struct bfs_scan *scan;
    BFS_ARRAY(struct bfs_expression *) items; /* on positions in `scanned` */
    struct bfs_evaluator evaluator;
    struct bfs_batch computed; /* a column for each item that is more than a column */
    struct bfs_batch view; /* the result, borrowed from that and the scan; owns only the array */
    uint64_t rows_left;
};

static int compute_items(struct query *query, const struct bfs_batch *input, struct bfs_err *err)
{
    struct bfs_batch *computed = &query->computed;
    int rc = computed->schema->count == 0 ? 0 : bfs_batch_reserve(computed, input->rows, err);
    for (size_t i = 0, next = 0; rc == 0 && i < query->items.count; i++) {
        const struct bfs_expression *item = query->items.items[i];
        if (item->kind == BFS_EXPRESSION_COLUMN) {
            query->view.columns[i] = input->columns[item->column];
            continue;
        }
        rc = bfs_evaluate_column(&query->evaluator, item, input, &computed->columns[next], err);
        query->view.columns[i] = computed->columns[next++];
    }
    query->view.rows = query->view.capacity = input->rows;
    return rc;
}

static int query_next(struct bfs_result *result, const struct bfs_batch **batch,
                      struct bfs_err *err)
{
    struct query *query = (struct query *)result;
    const struct bfs_batch *scanned;
    int rc = query->rows_left == 0 ? 0 : bfs_scan_next(query->scan, &scanned, err);
    if (rc <= 0)
        return rc;
    struct bfs_batch input = *scanned;
    input.rows = BFS_MIN(scanned->rows, query->rows_left);
    query->rows_left -= input.rows;
    *batch = &query->view;
    rc = compute_items(query, &input, err);
    return rc < 0 ? rc : 1;
}

static void query_close(struct bfs_result *result)
{
    struct query *query = (struct query *)result;
    bfs_scan_close(query->scan);
    bfs_schema_release(query->scanned);
    bfs_schema_release(result->schema);
    for (size_t i = 0; i < query->items.count; i++)
        bfs_expression_release(query->items.items[i]);
    free(query->items.items);
    bfs_evaluator_free(&query->evaluator);
    bfs_batch_free(&query->computed);
    free(query->view.columns);
    free(query);
}

static struct query *query_of(const struct bfs_sql_run *run)
{
    return (struct query *)run->result;
}

static int check_qualifier(const struct bfs_sql_run *run, const char *qualifier,
                           struct bfs_err *err)
{
    const char *alias = run->statement->select.from.alias.text;
    const char *name = alias != NULL ? alias : run->statement->table.text;
    if (qualifier == NULL || bfs_slice_is_word(bfs_slice_of(qualifier), name))
        return 0;
    return bfs_err_set(err, -EINVAL, "FROM names no table '%s'; here it is called '%s'",
                       bfs_show(bfs_slice_of(qualifier)).text, bfs_show(bfs_slice_of(name)).text);
}

static int find_column(const struct bfs_sql_run *run, const struct bfs_sql_expression *column,
                       struct bfs_err *err)
{
    int rc = check_qualifier(run, column->qualifier, err);
    return rc < 0 ? rc : bfs_schema_require(run->definition->queryable, column->text, err);
}

static int resolve_in_table(void *context, const struct bfs_sql_expression *column,
                            struct bfs_expression **out, struct bfs_err *err)
{
    const struct bfs_sql_run *run = context;
    int position = find_column(run, column, err);
    if (position < 0)
        return position;
    return bfs_expression_column((size_t)position,
                                 run->definition->queryable->fields[position].type, out, err);
}

static int scan_field(struct query *query, const struct bfs_field *field,
                      struct bfs_expression **out, struct bfs_err *err)
{
    int found = bfs_schema_find_id(query->scanned, field->id);
    size_t position = found < 0 ? query->scanned->count : (size_t)found;
    int rc = found < 0 ? bfs_schema_add(query->scanned, field, err) : 0;
    return rc < 0 ? rc : bfs_expression_column(position, field->type, out, err);
}

static int resolve_in_scan(void *context, const struct bfs_sql_expression *column,
                           struct bfs_expression **out, struct bfs_err *err)
{
    const struct bfs_sql_run *run = context;
    int position = find_column(run, column, err);
    if (position < 0)
        return position;
    return scan_field(query_of(run), &run->definition->queryable->fields[position], out, err);
}

/* Takes the item, even on failure. A column that has no alias keeps its own name. */
static int add_output(struct query *query, struct bfs_expression *item, const char *alias,
                      struct bfs_err *err)
{
    if (!BFS_PUSH(&query->items, item)) {
        bfs_expression_release(item);
        return bfs_err_memory(err);
    }
    if (query->items.count > BFS_MAX_COLUMNS)
        return bfs_err_set(err, -EINVAL, "the result passes the limit of %d columns; select fewer",
                           BFS_MAX_COLUMNS);
    struct bfs_field field = { .type = item->type };
    if (item->kind == BFS_EXPRESSION_COLUMN)
        field = query->scanned->fields[item->column];
    if (alias != NULL)
        field.name = alias;
    return bfs_schema_add(query->result.schema, &field, err);
}

static int add_star(struct bfs_sql_run *run, const struct bfs_sql_expression *star,
                    struct bfs_err *err)
{
    const struct bfs_schema *schema = run->definition->schema;
    run->place = star->place;
    int rc = check_qualifier(run, star->qualifier, err);
    for (size_t i = 0; rc == 0 && i < schema->count; i++) {
        struct bfs_expression *item;
        rc = scan_field(query_of(run), &schema->fields[i], &item, err);
        if (rc == 0)
            rc = add_output(query_of(run), item, NULL, err);
    }
    return rc;
}

static int add_item(struct bfs_sql_run *run, const struct bfs_sql_select_item *syntax,
                    struct bfs_err *err)
{
    if (syntax->expression.kind == BFS_SQL_STAR)
        return add_star(run, &syntax->expression, err);
    struct bfs_sql_scope scope = { .resolve = resolve_in_scan, .context = run };
    struct bfs_expression *item;
    int rc = bfs_sql_bind(&scope, &syntax->expression, &item, err);
    run->place = scope.error_place;
    return rc < 0 ? rc : add_output(query_of(run), item, syntax->alias.text, err);
}

static int prepare_batches(struct query *query, struct bfs_err *err)
{
    query->view.schema = query->result.schema;
    query->view.columns = calloc(query->items.count + 1, sizeof(struct bfs_column));
    struct bfs_schema *computed = bfs_schema_create();
    int rc = query->view.columns == NULL || computed == NULL ? bfs_err_memory(err) : 0;
    for (size_t i = 0; rc == 0 && i < query->items.count; i++) {
        if (query->items.items[i]->kind != BFS_EXPRESSION_COLUMN)
            rc = bfs_schema_add(computed, &query->result.schema->fields[i], err);
    }
    if (rc == 0)
        rc = bfs_batch_init(&query->computed, computed, err);
    bfs_schema_release(computed);
    return rc;
}

static int open_scan(struct bfs_sql_run *run, struct query *query, struct bfs_err *err)
{
    const struct bfs_sql_select *select = &run->statement->select;
    struct bfs_scan_request request = { .definition = run->definition, .columns = query->scanned };
    struct bfs_sql_scope scope = { .resolve = resolve_in_table, .context = run };
    int rc = 0;
    if (select->has_where)
        rc = bfs_sql_bind_condition(&scope, &select->where, &request.filter, err);
    run->place = rc < 0 ? scope.error_place : run->statement->table.place;
    if (rc == 0)
        rc = bfs_scan_open(run->table, &request, &query->scan, err);
    bfs_expression_release(request.filter);
    return rc;
}

int bfs_run_select(struct bfs_sql_run *run, struct bfs_err *err)
{
    const struct bfs_sql_select *select = &run->statement->select;
    int rc = select->from.snapshot.text == NULL ? 0 : bfs_run_travel(run, err);
    if (rc < 0)
        return rc;
    struct query *query = calloc(1, sizeof(*query));
    if (query == NULL)
        return bfs_err_memory(err);
    query->result = (struct bfs_result){ bfs_schema_create(), query_next, query_close, false };
    query->scanned = bfs_schema_create();
    query->rows_left = select->limit;
    run->result = &query->result;

    rc = query->result.schema == NULL || query->scanned == NULL ? bfs_err_memory(err) : 0;
    for (size_t i = 0; rc == 0 && i < select->items.count; i++)
        rc = add_item(run, &select->items.items[i], err);
    if (rc == 0)
        rc = prepare_batches(query, err);
    return rc < 0 ? rc : open_scan(run, query, err);
}

static int drain(struct bfs_result *result, struct bfs_err *err)
{
    const struct bfs_batch *batch;
    int rc;
    while ((rc = result->next(result, &batch, err)) > 0)
        continue;
    return rc;
}

int bfs_run_explain(struct bfs_sql_run *run, struct bfs_err *err)
{
    bool analyzes = run->statement->select.analyzes;
    int rc = bfs_run_select(run, err);
    if (rc != 0)
        return rc;
    struct query *query = query_of(run);
    run->result = NULL;
    bfs_scan_parts parts = { 0 };
    rc = analyzes ? drain(&query->result, err) : bfs_scan_plan(query->scan, &parts, err);
    free(parts.items);
    if (rc == 0)
        rc = bfs_explain_scan(bfs_scan_counts(query->scan), analyzes, &run->result, err);
    query_close(&query->result);
    return rc;
}
