/* The select list, GROUP BY, SHUFFLE BY, HAVING and ORDER BY.
 *
 * In a grouped query the last two and the select list are bound to a group's columns: whatever in
 * them equals a key becomes that key, and each aggregate becomes the value of a call. */
#include <stdio.h>

#include "fs/sql/query/binder.h"
#include "layout/base/units.h"

struct output_scope {
    struct bfs_binder *binder;
    bool knows_aliases;
};

static bool has_aggregate(const struct bfs_sql_expression *syntax)
{
    for (size_t i = 0; i < syntax->operands.count; i++) {
        if (has_aggregate(&syntax->operands.items[i]))
            return true;
    }
    return syntax->kind == BFS_SQL_AGGREGATE;
}

/* The select list */

static int spell_out(struct bfs_binder *binder, const struct bfs_sql_expression *star,
                     const struct bfs_schema *schema, size_t source, struct bfs_err *err)
{
    const char *table = bfs_binder_source_name(binder, source);
    for (size_t i = 0; i < schema->count; i++) {
        struct bfs_slice name = bfs_slice_of(schema->fields[i].name);
        struct bfs_sql_select_item item = {
            .expression = { .kind = BFS_SQL_COLUMN,
                            .place = star->place,
                            .text = name,
                            .qualifier = table },
        };
        if (!BFS_PUSH(&binder->items, item))
            return bfs_err_memory(err);
    }
    return 0;
}

static int add_star(struct bfs_binder *binder, const struct bfs_sql_expression *star,
                    struct bfs_err *err)
{
    const struct bfs_query_plan *plan = binder->plan;
    int named = star->qualifier == NULL ? 0 : bfs_binder_find_source(binder, star->qualifier, err);
    int rc = BFS_MIN(named, 0);
    for (size_t i = 0; rc == 0 && i < plan->source_count; i++) {
        if (star->qualifier != NULL && i != (size_t)named)
            continue;
        rc = spell_out(binder, star, plan->sources[i].definition->schema, i, err);
        if (rc == 0 && i == BFS_QUERY_LEFT && plan->window.schema != NULL)
            rc = spell_out(binder, star, plan->window.schema, i, err);
    }
    return rc;
}

static int list_items(struct bfs_binder *binder, struct bfs_err *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < binder->select->items.count; i++) {
        const struct bfs_sql_select_item *item = &binder->select->items.items[i];
        binder->run->place = item->expression.place;
        if (item->expression.kind == BFS_SQL_STAR)
            rc = add_star(binder, &item->expression, err);
        else if (!BFS_PUSH(&binder->items, *item))
            rc = bfs_err_memory(err);
        if (rc == 0 && binder->items.count > BFS_MAX_COLUMNS)
            rc =
                bfs_err_set(err, -EINVAL, "the result passes the limit of %d columns; select fewer",
                            BFS_MAX_COLUMNS);
    }
    return rc;
}

/* What the item that a bare name is the name of computes, or NULL. */
static const struct bfs_sql_expression *find_named_item(const struct bfs_binder *binder,
                                                        const struct bfs_sql_expression *name)
{
    if (name->kind != BFS_SQL_COLUMN || name->qualifier != NULL)
        return NULL;
    for (size_t i = 0; i < binder->items.count; i++) {
        const struct bfs_sql_select_item *item = &binder->items.items[i];
        struct bfs_slice called =
            item->alias.text != NULL ? bfs_slice_of(item->alias.text) : item->expression.text;
        if (called.size == name->text.size &&
            strncasecmp(called.data, name->text.data, called.size) == 0)
            return &item->expression;
    }
    return NULL;
}

/* Replaces a whole number with the item at that place in the list. */
static int follow_ordinal(struct bfs_binder *binder, const struct bfs_sql_expression **syntax,
                          struct bfs_err *err)
{
    if ((*syntax)->kind != BFS_SQL_NUMBER)
        return 0;
    int64_t ordinal;
    binder->run->place = (*syntax)->place;
    if (!bfs_units_integer((*syntax)->text, &ordinal) || ordinal < 1 ||
        (uint64_t)ordinal > binder->items.count)
        return bfs_err_set(err, -EINVAL,
                           "a number here is a place in the select list; give one from 1 to %zu",
                           binder->items.count);
    *syntax = &binder->items.items[ordinal - 1].expression;
    return 0;
}

/* Keys */

static bool is_column(const struct bfs_binder *binder, const struct bfs_sql_expression *syntax)
{
    return syntax->kind == BFS_SQL_COLUMN && bfs_binder_origins(binder, syntax) != 0;
}

/* One entry of GROUP BY or SHUFFLE BY. A column comes before an alias of the same name. */
static int bind_key(struct bfs_binder *binder, const struct bfs_sql_expression *syntax,
                    struct bfs_expression **out, struct bfs_err *err)
{
    const struct bfs_sql_expression *item =
        is_column(binder, syntax) ? NULL : find_named_item(binder, syntax);
    int rc = follow_ordinal(binder, &syntax, err);
    *out = NULL;
    return rc < 0 ? rc
                  : bfs_binder_bind(binder, item != NULL ? item : syntax, BFS_BIND_INPUT, out, err);
}

/* Takes the key, which may be NULL if rc is a failure. Returns its position. */
static int include_key(struct bfs_binder *binder, struct bfs_expression *key, int rc,
                       struct bfs_err *err)
{
    if (rc == 0)
        rc = bfs_formulas_include(&binder->plan->fed, key, err);
    bfs_expression_release(key);
    return rc;
}

static int find_key(const struct bfs_query_plan *plan, const struct bfs_expression *expression)
{
    return bfs_formulas_find(&plan->fed, plan->grouping.keys->count, expression);
}

static bool groups_by_window(const struct bfs_query_plan *plan)
{
    for (size_t i = 0; i < plan->fed.items.count; i++) {
        const struct bfs_expression *key = plan->fed.items.items[i];
        if (key->kind == BFS_EXPRESSION_COLUMN &&
            plan->inputs.items[key->column].origin == BFS_QUERY_WINDOW)
            return true;
    }
    return false;
}

static int include_column(struct bfs_binder *binder, struct bfs_query_column column,
                          struct bfs_err *err)
{
    struct bfs_expression *expression;
    int rc = bfs_binder_use_column(binder, column, BFS_BIND_INPUT, &expression, err);
    return include_key(binder, expression, rc, err);
}

/* Each bound of a window settles the other, so the end can be added as a key for free. */
static int include_window_end(struct bfs_binder *binder, struct bfs_err *err)
{
    binder->run->place = binder->select->emit.place;
    if (!groups_by_window(binder->plan))
        return bfs_err_set(err, -EINVAL,
                           "AFTER WINDOW CLOSE needs windows to group by; write FROM tumble(table, "
                           "column, 5s) and GROUP BY window_start");
    int rc =
        include_column(binder, (struct bfs_query_column){ BFS_QUERY_WINDOW, BFS_WINDOW_END }, err);
    binder->plan->window.fed_end = (size_t)rc;
    return BFS_MIN(rc, 0);
}

static int include_window_time(struct bfs_binder *binder, struct bfs_err *err)
{
    struct bfs_query_plan *plan = binder->plan;
    const struct bfs_query_source *source = &plan->sources[BFS_QUERY_LEFT];
    int32_t id = source->scanned->fields[plan->window.time].id;
    size_t position = (size_t)bfs_schema_find_id(source->definition->queryable, id);
    int rc = include_column(binder, (struct bfs_query_column){ BFS_QUERY_LEFT, position }, err);
    plan->window.fed_time = (size_t)rc;
    return BFS_MIN(rc, 0);
}

static int fix_keys(struct bfs_query_plan *plan, struct bfs_err *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < plan->fed.schema->count; i++) {
        rc = bfs_schema_add(plan->grouping.keys, &plan->fed.schema->fields[i], err);
        if (rc == 0)
            rc = bfs_schema_add(plan->grouping.schema, &plan->fed.schema->fields[i], err);
    }
    return rc;
}

static int bind_keys(struct bfs_binder *binder, struct bfs_err *err)
{
    const struct bfs_sql_select *select = binder->select;
    bool closes_windows = select->emit.kind == BFS_SQL_EMIT_AFTER_WINDOW_CLOSE;
    struct bfs_expression *key;
    int rc = 0;
    for (size_t i = 0; rc >= 0 && i < select->group_by.count; i++) {
        rc = bind_key(binder, &select->group_by.items[i], &key, err);
        rc = include_key(binder, key, rc, err);
    }
    for (size_t i = 0; rc >= 0 && select->distinct && i < binder->items.count; i++) {
        rc = bfs_binder_bind(binder, &binder->items.items[i].expression, BFS_BIND_INPUT, &key, err);
        rc = include_key(binder, key, rc, err);
    }
    if (rc >= 0 && closes_windows)
        rc = include_window_end(binder, err);
    if (rc >= 0)
        rc = fix_keys(binder->plan, err);
    return rc == 0 && closes_windows ? include_window_time(binder, err) : rc;
}

static int bind_shuffle(struct bfs_binder *binder, const struct bfs_sql_expression *syntax,
                        struct bfs_err *err)
{
    struct bfs_expression *key;
    int rc = bind_key(binder, syntax, &key, err);
    if (rc < 0)
        return rc;
    int position = find_key(binder->plan, key);
    bfs_expression_release(key);
    binder->run->place = syntax->place;
    if (position < 0)
        return bfs_err_set(err, -EINVAL,
                           "what SHUFFLE BY names must be in GROUP BY too, or one group would be "
                           "split among substreams; add it there, or take it out here");
    return BFS_PUSH(&binder->plan->shuffle_by, (size_t)position) ? 0 : bfs_err_memory(err);
}

/* Outputs */

static int bind_output(struct bfs_binder *binder, const struct bfs_sql_expression *syntax,
                       bool knows_aliases, struct bfs_expression **out, struct bfs_err *err);

/* Returns the call's position among a group's columns. */
static int include_call(struct bfs_group_plan *grouping, const struct bfs_aggregate_call *call,
                        struct bfs_err *err)
{
    for (size_t i = 0; i < grouping->calls.count; i++) {
        const struct bfs_aggregate_call *known = &grouping->calls.items[i];
        if (known->function == call->function && known->distinct == call->distinct &&
            known->argument == call->argument)
            return (int)(grouping->keys->count + i);
    }
    if (!BFS_PUSH(&grouping->calls, *call))
        return bfs_err_memory(err);
    int rc = bfs_schema_add(grouping->schema, &(struct bfs_field){ .name = "", .type = call->type },
                            err);
    return rc < 0 ? rc : (int)grouping->schema->count - 1;
}

static int bind_call(struct bfs_binder *binder, const struct bfs_sql_expression *syntax,
                     struct bfs_expression **out, struct bfs_err *err)
{
    struct bfs_aggregate_call call = { syntax->function, syntax->distinct, .argument = -1 };
    if (syntax->operands.count > 0) {
        struct bfs_expression *argument;
        int rc = bfs_binder_bind(binder, syntax->operands.items, BFS_BIND_INPUT, &argument, err);
        call.argument = include_key(binder, argument, rc, err);
        if (call.argument < 0)
            return call.argument;
        call.argument_type = binder->plan->fed.schema->fields[call.argument].type;
    }
    binder->run->place = syntax->place;
    int rc = bfs_aggregate_call_check(&call, err);
    if (rc == 0)
        rc = include_call(&binder->plan->grouping, &call, err);
    return rc < 0 ? rc : bfs_expression_column((size_t)rc, call.type, out, err);
}

/* Leaves *out NULL if the expression is not a key. */
static int match_key(struct bfs_binder *binder, const struct bfs_sql_expression *syntax,
                     struct bfs_expression **out, struct bfs_err *err)
{
    struct bfs_expression *bound;
    int rc = bfs_binder_bind(binder, syntax, BFS_BIND_INPUT, &bound, err);
    if (rc < 0)
        return rc == -ENOMEM ? rc : 0; /* it may have an alias in it */
    int key = bound->kind == BFS_EXPRESSION_CONSTANT ? -1 : find_key(binder->plan, bound);
    rc = key < 0 ? 0 : bfs_expression_column((size_t)key, bound->type, out, err);
    bfs_expression_release(bound);
    return rc;
}

/* A name that is no key. */
static int bind_name(const struct output_scope *scope, const struct bfs_sql_expression *name,
                     struct bfs_expression **out, struct bfs_err *err)
{
    struct bfs_binder *binder = scope->binder;
    bool is_usable = !binder->plan->is_grouped && is_column(binder, name);
    const struct bfs_sql_expression *item =
        scope->knows_aliases && !is_usable ? find_named_item(binder, name) : NULL;
    if (item != NULL)
        return bind_output(binder, item, false, out, err);
    if (!binder->plan->is_grouped || !is_column(binder, name))
        return bfs_binder_bind(binder, name, BFS_BIND_INPUT, out, err);
    binder->run->place = name->place;
    if (binder->select->distinct)
        return bfs_err_set(err, -EINVAL,
                           "after DISTINCT only what is selected is left; select '%s'",
                           bfs_show(name->text).text);
    return bfs_err_set(err, -EINVAL,
                       "a group has no one value of '%s'; add it to GROUP BY, or put it in an "
                       "aggregate such as min()",
                       bfs_show(name->text).text);
}

static int intercept(struct bfs_sql_scope *scope, const struct bfs_sql_expression *syntax,
                     struct bfs_expression **out, struct bfs_err *err)
{
    const struct output_scope *output = scope->context;
    struct bfs_binder *binder = output->binder;
    int rc = 0;
    if (syntax->kind == BFS_SQL_AGGREGATE)
        rc = bind_call(binder, syntax, out, err);
    else if (binder->plan->is_grouped && !has_aggregate(syntax))
        rc = match_key(binder, syntax, out, err);
    if (rc == 0 && *out == NULL && syntax->kind == BFS_SQL_COLUMN)
        rc = bind_name(output, syntax, out, err);
    if (rc < 0)
        scope->error_place = binder->run->place;
    return rc < 0 ? rc : *out != NULL;
}

static int bind_output(struct bfs_binder *binder, const struct bfs_sql_expression *syntax,
                       bool knows_aliases, struct bfs_expression **out, struct bfs_err *err)
{
    struct output_scope output = { binder, knows_aliases };
    struct bfs_sql_scope scope = { .intercept = intercept, .context = &output };
    int rc = bfs_sql_bind(&scope, syntax, out, err);
    binder->run->place = rc < 0 ? scope.error_place : syntax->place;
    return rc;
}

/* A column keeps its own name, as the table spells it. In a join, it is "u.id" where "id" is taken,
 * since a reader of JSON would see only one of the two. */
static int name_column(struct bfs_binder *binder, const struct bfs_sql_expression *syntax,
                       const char **out, struct bfs_err *err)
{
    struct bfs_query_column column;
    int rc = bfs_binder_find_column(binder, syntax, &column, err);
    if (rc < 0)
        return rc;
    const char *name = *out = bfs_binder_field(binder, column)->name;
    if (binder->plan->source_count == 1 || column.origin == BFS_QUERY_WINDOW ||
        bfs_schema_find(binder->plan->result_schema, bfs_slice_of(name)) < 0)
        return 0;

    const char *table = bfs_binder_source_name(binder, column.origin);
    size_t size_bytes = strlen(table) + strlen(name) + sizeof(".");
    char *qualified = bfs_arena_allocate(&binder->arena, size_bytes);
    if (qualified == NULL)
        return bfs_err_memory(err);
    (void)snprintf(qualified, size_bytes, "%s.%s", table, name);
    *out = qualified;
    return 0;
}

static int bind_item(struct bfs_binder *binder, const struct bfs_sql_select_item *item,
                     struct bfs_err *err)
{
    struct bfs_query_plan *plan = binder->plan;
    const char *name = item->alias.text;
    struct bfs_expression *output;
    int rc = bind_output(binder, &item->expression, false, &output, err);
    if (rc == 0 && name == NULL)
        rc = name_column(binder, &item->expression, &name, err);
    if (rc == 0)
        rc = bfs_formulas_add(&plan->outputs, output, name, err);
    bfs_expression_release(output);
    return rc < 0 ? rc
                  : bfs_schema_add(plan->result_schema, &plan->outputs.schema->fields[rc], err);
}

static int bind_having(struct bfs_binder *binder, struct bfs_err *err)
{
    struct bfs_expression *bound;
    int rc = bind_output(binder, &binder->select->having, true, &bound, err);
    if (rc == 0)
        rc = bfs_expression_condition(bound, &binder->plan->having, err);
    bfs_expression_release(bound);
    return rc;
}

/* Takes the expression, which may be NULL if rc is a failure. */
static int add_sort_key(struct bfs_query_plan *plan, struct bfs_expression *expression, int rc,
                        struct bfs_sort_key key, struct bfs_err *err)
{
    if (rc == 0)
        rc = bfs_formulas_include(&plan->outputs, expression, err);
    bfs_expression_release(expression);
    if (rc < 0)
        return rc;
    key.column = (size_t)rc;
    return BFS_PUSH(&plan->order, key) ? 0 : bfs_err_memory(err);
}

/* Here an alias by itself comes before a column of the same name. */
static int bind_order(struct bfs_binder *binder, const struct bfs_sql_order_item *order,
                      struct bfs_err *err)
{
    const struct bfs_sql_expression *syntax = find_named_item(binder, &order->expression);
    if (syntax == NULL)
        syntax = &order->expression;
    struct bfs_expression *bound = NULL;
    int rc = syntax == &order->expression ? follow_ordinal(binder, &syntax, err) : 0;
    if (rc == 0)
        rc = bind_output(binder, syntax, syntax == &order->expression, &bound, err);
    struct bfs_sort_key key = { .descending = order->descending,
                                .nulls_first = order->nulls_first };
    return add_sort_key(binder->plan, bound, rc, key, err);
}

static int order_by_window(struct bfs_query_plan *plan, struct bfs_err *err)
{
    struct bfs_expression *end;
    size_t key = plan->window.fed_end;
    int rc = bfs_expression_column(key, plan->grouping.keys->fields[key].type, &end, err);
    return add_sort_key(plan, end, rc, (struct bfs_sort_key){ 0 }, err);
}

static bool aggregates(const struct bfs_sql_select *select)
{
    bool found = select->group_by.count > 0 || select->has_having;
    for (size_t i = 0; i < select->items.count; i++)
        found |= has_aggregate(&select->items.items[i].expression);
    for (size_t i = 0; i < select->order_by.count; i++)
        found |= has_aggregate(&select->order_by.items[i].expression);
    return found;
}

int bfs_binder_bind_outputs(struct bfs_binder *binder, struct bfs_err *err)
{
    const struct bfs_sql_select *select = binder->select;
    binder->run->place = binder->run->statement->place;
    if (select->distinct && aggregates(select))
        return bfs_err_set(err, -ENOTSUP,
                           "SELECT DISTINCT of groups is DuckDB's, Spark's or Trino's job, over "
                           "the mount or the lake; here, leave DISTINCT out");
    binder->plan->is_grouped = select->distinct || aggregates(select);
    int rc = list_items(binder, err);
    if (rc == 0)
        rc = bind_keys(binder, err);
    for (size_t i = 0; rc == 0 && i < select->shuffle_by.count; i++)
        rc = bind_shuffle(binder, &select->shuffle_by.items[i], err);
    for (size_t i = 0; rc == 0 && i < binder->items.count; i++)
        rc = bind_item(binder, &binder->items.items[i], err);
    if (rc == 0 && select->has_having)
        rc = bind_having(binder, err);
    for (size_t i = 0; rc == 0 && i < select->order_by.count; i++)
        rc = bind_order(binder, &select->order_by.items[i], err);
    if (rc == 0 && select->emit.kind == BFS_SQL_EMIT_AFTER_WINDOW_CLOSE)
        rc = order_by_window(binder->plan, err);
    return rc;
}
