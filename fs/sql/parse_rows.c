/* INSERT and SELECT. Either can always go on, so neither ends with its line. */
#include "fs/sql/grammar.h"

static const char use_an_engine[] = "query the table's _rows.jsonl with DuckDB, Spark or Trino";

static const struct bfs_refusal refused_inserts[] = {
    { "OVERWRITE", "INSERT OVERWRITE", "drop the partition, then use INSERT INTO" },
    { "SELECT", "INSERT ... SELECT", "copy one table's _rows to the other's _append" },
    { 0 },
};

static const struct bfs_refusal refused_clauses[] = {
    { "DISTINCT", "DISTINCT", use_an_engine },
    { "JOIN", "JOIN", use_an_engine },
    { "INNER", "INNER JOIN", use_an_engine },
    { "LEFT", "LEFT JOIN", use_an_engine },
    { "RIGHT", "RIGHT JOIN", use_an_engine },
    { "FULL", "FULL JOIN", use_an_engine },
    { "CROSS", "CROSS JOIN", use_an_engine },
    { "SHUFFLE", "SHUFFLE BY", use_an_engine },
    { "GROUP", "GROUP BY", use_an_engine },
    { "HAVING", "HAVING", use_an_engine },
    { "ORDER", "ORDER BY", use_an_engine },
    { "OFFSET", "OFFSET", use_an_engine },
    { "UNION", "UNION", use_an_engine },
    { "EXCEPT", "EXCEPT", use_an_engine },
    { "INTERSECT", "INTERSECT", use_an_engine },
    { "FOR", "FOR in this place", "AS OF goes right after the table's name" },
    { "EMIT", "EMIT", "read the table's _follow/earliest or _follow/latest" },
    { "SETTINGS", "SETTINGS", "leave it out" },
    { 0 },
};

static const struct bfs_refusal refused_sources[] = {
    { "(", "a subquery, or a table function such as tumble,", use_an_engine },
    { ",", "a JOIN of several tables", use_an_engine },
    { 0 },
};

size_t bfs_parse_row(struct bfs_parser *parser, struct bfs_sql_expressions *values)
{
    *values = (struct bfs_sql_expressions){ 0 };
    bfs_parser_expect(parser, "(");
    do
        BFS_PARSER_PUSH(parser, values, bfs_parse_value(parser));
    while (bfs_parser_accept(parser, ","));
    size_t end = bfs_token_end(parser->token);
    bfs_parser_end_list(parser);
    return end;
}

static void check_row(struct bfs_parser *parser)
{
    struct bfs_arena mark = *parser->arena;
    struct bfs_sql_expressions values;
    size_t end = bfs_parse_row(parser, &values);
    bfs_arena_rewind(parser->arena, mark);
    if (parser->rc == 0) {
        parser->progress.rows_end = end;
        parser->progress.row_count++;
    }
}

static void check_rows(struct bfs_parser *parser, struct bfs_sql_insert *insert)
{
    struct bfs_parse_progress *progress = &parser->progress;
    insert->rows_place = parser->token.place;
    if (progress->row_count > 0) {
        bfs_parser_seek(parser, progress->rows_end);
    } else {
        progress->rows_start = progress->rows_end = insert->rows_place;
        check_row(parser);
    }
    while (bfs_parser_accept(parser, ","))
        check_row(parser);
    insert->row_count = progress->row_count;
    if (parser->token.kind != BFS_TOKEN_END)
        bfs_parser_fail_expected(parser, "',' and another row, or ';'");
}

void bfs_parse_insert(struct bfs_parser *parser, struct bfs_sql_statement *statement)
{
    statement->kind = BFS_SQL_INSERT;
    parser->progress.open_ended = true;
    bfs_parser_refuse_any(parser, refused_inserts);
    bfs_parser_expect(parser, "INTO");
    bfs_parser_accept(parser, "TABLE");
    statement->table = bfs_parser_table_name(parser);

    if (bfs_parser_at(parser, "PARTITION"))
        bfs_parse_partition(parser, statement);
    if (bfs_parser_at(parser, "("))
        statement->insert.columns = bfs_parser_column_names(parser);
    if (statement->partition.count == 0 && bfs_parser_at(parser, "PARTITION"))
        bfs_parse_partition(parser, statement);

    bfs_parser_refuse_any(parser, refused_inserts);
    bfs_parser_expect(parser, "VALUES");
    check_rows(parser, &statement->insert);
}

struct bfs_sql_text bfs_parse_alias(struct bfs_parser *parser)
{
    struct bfs_token token = parser->token;
    if (bfs_parser_accept(parser, "AS") || token.kind == BFS_TOKEN_NAME ||
        (token.kind == BFS_TOKEN_WORD && !bfs_lexer_is_reserved(token.text)))
        return bfs_parser_name(parser, "an alias");
    return (struct bfs_sql_text){ 0 };
}

static struct bfs_sql_select_item parse_select_item(struct bfs_parser *parser)
{
    size_t start = parser->token.place;
    struct bfs_sql_select_item item = { .expression = bfs_parse_expression(parser) };
    if (item.expression.kind == BFS_SQL_STAR || parser->rc < 0)
        return item;
    struct bfs_slice written = { parser->text.data + start, parser->token.place - start };
    item.alias = bfs_parse_alias(parser);
    if (item.alias.text == NULL && item.expression.kind != BFS_SQL_COLUMN)
        item.alias = bfs_parser_text(parser, bfs_slice_trim(written), start);
    return item;
}

/* [FOR] VERSION | SYSTEM_VERSION | TIMESTAMP | SYSTEM_TIME AS OF ... */
static void parse_as_of(struct bfs_parser *parser, struct bfs_sql_select *select)
{
    bool has_for = bfs_parser_accept(parser, "FOR");
    bool is_time = bfs_parser_at(parser, "TIMESTAMP") || bfs_parser_at(parser, "SYSTEM_TIME");
    if (!is_time && !bfs_parser_at(parser, "VERSION") && !bfs_parser_at(parser, "SYSTEM_VERSION")) {
        if (has_for)
            bfs_parser_fail_expected(parser, "SYSTEM_TIME AS OF or VERSION AS OF");
        return;
    }
    if (!has_for && !bfs_token_is(bfs_parser_peek(parser), "AS"))
        return; /* an alias */
    bfs_parser_advance(parser);
    bfs_parser_expect(parser, "AS");
    bfs_parser_expect(parser, "OF");
    struct bfs_sql_expression value = bfs_parse_value(parser);
    if (value.kind != BFS_SQL_STRING && value.kind != (is_time ? BFS_SQL_TYPED : BFS_SQL_NUMBER))
        bfs_parser_fail(parser, value.place, -EINVAL, "expected %s",
                        is_time ? "a time, such as '2026-01-01 10:00:00'"
                                : "a snapshot's id, or a tag in single quotes");
    select->from.snapshot = bfs_parser_text(parser, value.text, value.place);
    select->from.snapshot_is_time = is_time;
}

static void parse_source(struct bfs_parser *parser, struct bfs_sql_statement *statement)
{
    bfs_parser_expect(parser, "FROM");
    bfs_parser_refuse_any(parser, refused_sources);
    statement->table = bfs_parser_table_name(parser);
    parse_as_of(parser, &statement->select);
    statement->select.from.alias = bfs_parse_alias(parser);
    bfs_parser_refuse_any(parser, refused_sources);
}

void bfs_parse_select(struct bfs_parser *parser, struct bfs_sql_statement *statement)
{
    struct bfs_sql_select *select = &statement->select;
    statement->kind = BFS_SQL_SELECT;
    parser->progress.open_ended = true;
    if (bfs_parser_at(parser, "DISTINCT"))
        bfs_parser_refuse_any(parser, refused_clauses);
    do
        BFS_PARSER_PUSH(parser, &select->items, parse_select_item(parser));
    while (bfs_parser_accept(parser, ","));
    parse_source(parser, statement);

    select->has_where = bfs_parser_accept(parser, "WHERE");
    if (select->has_where)
        select->where = bfs_parse_expression(parser);
    select->limit = UINT64_MAX;
    if (bfs_parser_accept(parser, "LIMIT"))
        select->limit = (uint64_t)bfs_parser_count(parser, "a number of rows");
    bfs_parser_refuse_any(parser, refused_clauses);
}

void bfs_parse_explain(struct bfs_parser *parser, struct bfs_sql_statement *statement)
{
    parser->progress.open_ended = true;
    statement->select.analyzes = bfs_parser_accept(parser, "ANALYZE");
    bfs_parser_expect(parser, "SELECT");
    bfs_parse_select(parser, statement);
    statement->kind = BFS_SQL_EXPLAIN;
}
