#include "fs/sql/query/formulas.h"

/* A select list can make far more of a row than the row holds, and no quota counts this space. */
enum {
    PORTION_BYTES = 8 << 20,
    MAX_ROW_BYTES = 128 << 20,
    PRINTED_VALUE_BYTES = 40, /* about the most, for what is not text */
};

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
    bfs_batch_free(&projection->portion);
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

/* Roughly the text that an expression has for some rows. */
static size_t estimate_text_bytes(const struct bfs_expression *expression,
                                  const struct bfs_batch *input, size_t first, size_t count)
{
    if (bfs_type_storage(expression->type) != BFS_STORAGE_BYTES)
        return count * PRINTED_VALUE_BYTES;
    if (expression->kind == BFS_EXPRESSION_COLUMN) {
        const uint32_t *offsets = input->columns[expression->column].offsets;
        return offsets[first + count] - offsets[first];
    }
    size_t size_bytes = count * expression->text.size;
    for (size_t i = 0; i < expression->count; i++)
        size_bytes += estimate_text_bytes(expression->operands[i], input, first, count);
    return size_bytes;
}

static size_t estimate_bytes(const struct bfs_formulas *formulas, const struct bfs_batch *input,
                             size_t first, size_t count)
{
    size_t size_bytes = 0;
    for (size_t i = 0; i < formulas->items.count; i++) {
        const struct bfs_expression *item = formulas->items.items[i];
        enum bfs_storage storage = bfs_type_storage(item->type);
        size_bytes += count * (1 + bfs_column_width(storage));
        if (storage == BFS_STORAGE_BYTES)
            size_bytes += estimate_text_bytes(item, input, first, count);
    }
    return size_bytes;
}

static int copy_portion(struct bfs_batch *portion, const struct bfs_batch *input, size_t first,
                        size_t count, struct bfs_err *err)
{
    uint32_t *rows = calloc(count, sizeof(*rows));
    if (rows == NULL)
        return bfs_err_memory(err);
    for (size_t i = 0; i < count; i++)
        rows[i] = (uint32_t)(first + i);
    int rc = portion->schema == NULL ? bfs_batch_init(portion, input->schema, err) : 0;
    portion->rows = 0;
    if (rc == 0)
        rc = bfs_batch_gather(portion, input, rows, count, err);
    free(rows);
    return rc;
}

static int take_rows(struct bfs_projection *projection, const struct bfs_batch *input, size_t first,
                     struct bfs_err *err)
{
    size_t count = input->rows - first;
    size_t size_bytes = estimate_bytes(projection->formulas, input, first, count);
    while (size_bytes > PORTION_BYTES && count > 1) {
        count /= 2;
        size_bytes = estimate_bytes(projection->formulas, input, first, count);
    }
    if (size_bytes > MAX_ROW_BYTES)
        return bfs_err_set(err, -EFBIG,
                           "what the query computes from one row passes the limit of %d MiB; make "
                           "its values fewer or shorter",
                           MAX_ROW_BYTES >> 20);
    projection->taken = count == input->rows ? input : &projection->portion;
    return count == input->rows ? 0 : copy_portion(&projection->portion, input, first, count, err);
}

int bfs_projection_apply(struct bfs_projection *projection, const struct bfs_batch *input,
                         size_t first, struct bfs_err *err)
{
    int rc = take_rows(projection, input, first, err);
    for (size_t i = 0; rc == 0 && i < projection->formulas->items.count; i++)
        rc = compute(projection, i, projection->taken, err);
    projection->view.rows = projection->view.capacity = rc < 0 ? 0 : projection->taken->rows;
    return rc;
}
