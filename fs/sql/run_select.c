/* SELECT of columns: a scan that is opened when the statement runs, and drawn on as it is read. */
#include "fs/sql/run.h"
#include "fs/table/scan.h"
#include "layout/base/limits.h"

struct selection {
    struct bfs_result result;
    struct bfs_schema *scanned; /* each column that is needed, once */
    struct bfs_scan *scan;
    BFS_ARRAY(size_t) sources; /* for each column of the result, its position in `scanned` */
    struct bfs_batch view;     /* the scan's columns in the result's order; owns only the array */
    uint64_t rows_left;
};

static int selection_next(struct bfs_result *result, const struct bfs_batch **batch,
                          struct bfs_err *err)
{
    struct selection *selection = (struct selection *)result;
    const struct bfs_batch *scanned;
    int rc = selection->rows_left == 0 ? 0 : bfs_scan_next(selection->scan, &scanned, err);
    if (rc <= 0)
        return rc;
    struct bfs_batch *view = &selection->view;
    for (size_t i = 0; i < selection->sources.count; i++)
        view->columns[i] = scanned->columns[selection->sources.items[i]];
    view->rows = view->capacity = BFS_MIN(scanned->rows, selection->rows_left);
    selection->rows_left -= view->rows;
    *batch = view;
    return 1;
}

static void selection_close(struct bfs_result *result)
{
    struct selection *selection = (struct selection *)result;
    bfs_scan_close(selection->scan);
    bfs_schema_release(selection->scanned);
    bfs_schema_release(result->schema);
    free(selection->sources.items);
    free(selection->view.columns);
    free(selection);
}

static int add_column(struct selection *selection, struct bfs_field field, const char *alias,
                      struct bfs_err *err)
{
    if (selection->sources.count == BFS_MAX_COLUMNS)
        return bfs_err_set(err, -EINVAL, "the result passes the limit of %d columns; select fewer",
                           BFS_MAX_COLUMNS);
    int found = bfs_schema_find_id(selection->scanned, field.id);
    size_t source = found < 0 ? selection->scanned->count : (size_t)found;
    int rc = found < 0 ? bfs_schema_add(selection->scanned, &field, err) : 0;
    if (rc < 0)
        return rc;
    if (!BFS_PUSH(&selection->sources, source))
        return bfs_err_memory(err);
    if (alias != NULL)
        field.name = alias;
    return bfs_schema_add(selection->result.schema, &field, err);
}

static int check_qualifier(const struct bfs_run *run, const char *qualifier, struct bfs_err *err)
{
    const char *alias = run->statement->select.table_alias.text;
    const char *name = alias != NULL ? alias : run->statement->table.text;
    if (qualifier == NULL || bfs_slice_is_word(bfs_slice_of(qualifier), name))
        return 0;
    return bfs_err_set(err, -EINVAL, "FROM names no table '%s'; here it is called '%s'",
                       bfs_show(bfs_slice_of(qualifier)).text, bfs_show(bfs_slice_of(name)).text);
}

static int add_item(struct bfs_run *run, struct selection *selection,
                    const struct bfs_sql_select_item *item, struct bfs_err *err)
{
    const struct bfs_schema *schema = run->definition->schema;
    const struct bfs_sql_expression *expression = &item->expression;
    run->place = expression->place;
    int rc = check_qualifier(run, expression->qualifier, err);
    if (rc < 0)
        return rc;
    if (expression->kind == BFS_SQL_STAR) {
        for (size_t i = 0; rc == 0 && i < schema->count; i++)
            rc = add_column(selection, schema->fields[i], NULL, err);
        return rc;
    }
    int column = bfs_run_find_column(run, expression->text, expression->place, err);
    return column < 0 ? column
                      : add_column(selection, schema->fields[column], item->alias.text, err);
}

int bfs_run_select(struct bfs_run *run, struct bfs_err *err)
{
    const struct bfs_sql_select *select = &run->statement->select;
    struct selection *selection = calloc(1, sizeof(*selection));
    if (selection == NULL)
        return bfs_err_memory(err);
    selection->result = (struct bfs_result){ bfs_schema_create(), selection_next, selection_close };
    selection->scanned = bfs_schema_create();
    selection->rows_left = select->limit;
    run->result = &selection->result;
    if (selection->result.schema == NULL || selection->scanned == NULL)
        return bfs_err_memory(err);

    for (size_t i = 0; i < select->items.count; i++) {
        int rc = add_item(run, selection, &select->items.items[i], err);
        if (rc < 0)
            return rc;
    }
    selection->view.schema = selection->result.schema;
    selection->view.columns = calloc(selection->sources.count + 1, sizeof(struct bfs_column));
    if (selection->view.columns == NULL)
        return bfs_err_memory(err);
    run->place = run->statement->table.place;
    return bfs_scan_open(run->table, selection->scanned, &selection->scan, err);
}
