#include "fs/sql/query/formulas.h"

int bfs_formulas_init(struct bfs_formulas *formulas, struct bfs_err *err)
{
    *formulas = (struct bfs_formulas){ .schema = bfs_schema_create() };
    return formulas->schema == NULL ? bfs_err_memory(err) : 0;
}

void bfs_formulas_free(struct bfs_formulas *formulas)
{
    for (size_t i = 0; i < formulas->items.count; i++)
        bfs_expression_release(formulas->items.items[i]);
    free(formulas->items.items);
    bfs_schema_release(formulas->schema);
}

int bfs_formulas_add(struct bfs_formulas *formulas, struct bfs_expression *expression,
                     const char *name, struct bfs_err *err)
{
    if (formulas->items.count == BFS_MAX_COLUMNS)
        return bfs_err_set(err, -EINVAL, "the result passes the limit of %d columns; select fewer",
                           BFS_MAX_COLUMNS);
    if (!BFS_RESERVE(&formulas->items, 1))
        return bfs_err_memory(err);
    struct bfs_field field = { .name = name, .type = expression->type };
    int rc = bfs_schema_add(formulas->schema, &field, err);
    if (rc < 0)
        return rc;
    formulas->items.items[formulas->items.count] = bfs_expression_retain(expression);
    return (int)formulas->items.count++;
}

int bfs_formulas_find(const struct bfs_formulas *formulas, size_t count,
                      const struct bfs_expression *expression)
{
    for (size_t i = 0; i < count; i++) {
        if (bfs_expression_equal(formulas->items.items[i], expression))
            return (int)i;
    }
    return -1;
}

int bfs_formulas_include(struct bfs_formulas *formulas, struct bfs_expression *expression,
                         struct bfs_err *err)
{
    int found = bfs_formulas_find(formulas, formulas->items.count, expression);
    return found >= 0 ? found : bfs_formulas_add(formulas, expression, "", err);
}

int bfs_projection_init(struct bfs_projection *projection, const struct bfs_formulas *formulas,
                        struct bfs_err *err)
{
    projection->formulas = formulas;
    projection->view.schema = formulas->schema;
    projection->view.columns = calloc(formulas->items.count + 1, sizeof(struct bfs_column));
    if (projection->view.columns == NULL)
        return bfs_err_memory(err);
    return bfs_batch_init(&projection->computed, formulas->schema, err);
}

void bfs_projection_free(struct bfs_projection *projection)
{
    bfs_evaluator_free(&projection->evaluator);
    bfs_batch_free(&projection->computed);
    free(projection->view.columns);
}

static int compute(struct bfs_projection *projection, size_t position,
                   const struct bfs_batch *input, struct bfs_err *err)
{
    const struct bfs_expression *item = projection->formulas->items.items[position];
    if (item->kind == BFS_EXPRESSION_COLUMN) {
        projection->view.columns[position] = input->columns[item->column];
        return 0;
    }
    struct bfs_column *column = &projection->computed.columns[position];
    int rc = bfs_batch_reserve(&projection->computed, input->rows, err);
    if (rc == 0)
        rc = bfs_evaluate_column(&projection->evaluator, item, input, column, err);
    projection->view.columns[position] = *column;
    return rc;
}

int bfs_projection_apply(struct bfs_projection *projection, const struct bfs_batch *input,
                         struct bfs_err *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < projection->formulas->items.count; i++)
        rc = compute(projection, i, input, err);
    projection->view.rows = projection->view.capacity = input->rows;
    return rc;
}
