#include "fs/sql/where.h"

#include "fs/sql/bind.h"
#include "fs/sql/grammar.h"

static int resolve(void *context, const struct bfs_sql_expression *column,
                   struct bfs_expression **out, struct bfs_err *err)
{
    const struct bfs_schema *schema = ((const struct bfs_sql_parser *)context)->bare_columns;
    if (column->qualifier != NULL)
        return bfs_err_set(err, -EINVAL,
                           "leave out '%s.' before the column, or put a name with a dot in "
                           "`backticks`",
                           bfs_show(bfs_slice_of(column->qualifier)).text);
    int position = bfs_schema_require(schema, column->text, err);
    if (position < 0)
        return position;
    return bfs_expression_column((size_t)position, schema->fields[position].type, out, err);
}

int bfs_sql_compile_where(const struct bfs_schema *schema, struct bfs_slice text,
                          struct bfs_expression **out, struct bfs_err *err)
{
    struct bfs_arena arena = { 0 };
    struct bfs_sql_parser parser = { .text = text, .arena = &arena, .err = err };
    parser.bare_columns = schema;
    bfs_sql_parser_seek(&parser, 0);
    struct bfs_sql_expression syntax = bfs_parse_expression(&parser);
    if (parser.token.kind != BFS_TOKEN_END)
        bfs_sql_parser_fail_expected(&parser,
                                     "AND, OR or the end (a value with spaces goes in single "
                                     "quotes)");
    struct bfs_sql_scope scope = { .resolve = resolve, .context = &parser };
    *out = NULL;
    int rc = parser.rc < 0 ? parser.rc : bfs_sql_bind_condition(&scope, &syntax, out, err);
    bfs_arena_free(&arena);
    return rc;
}
