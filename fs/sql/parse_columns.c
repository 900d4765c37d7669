/* Changes to columns, as Flink and Spark spell them. Without brackets more could always follow, so
 * such a statement does not end with its line. */
#include "fs/sql/grammar.h"

static const char keys_are_fixed[] = "create a table with the key you want, and copy the rows";

static const struct bfs_refusal refused_elements[] = {
    { "PRIMARY", "a change to the PRIMARY KEY", keys_are_fixed },
    { "CONSTRAINT", "a change to a CONSTRAINT", keys_are_fixed },
    { 0 },
};

static const struct bfs_refusal refused_endings[] = {
    { "FIRST", "FIRST", "a new column comes last, and none can be moved" },
    { "AFTER", "AFTER", "a new column comes last, and none can be moved" },
    { "PRIMARY", "a change to the PRIMARY KEY", keys_are_fixed },
    { 0 },
};

/* TYPE type, COMMENT 'text', or SET or DROP NOT NULL. False if it is none of them. */
static bool parse_one_trait(struct bfs_sql_parser *parser, struct bfs_sql_column_change *change)
{
    if (bfs_sql_parser_accept(parser, "TYPE")) {
        change->column.type = bfs_parse_type(parser);
        change->keeps_null_rule = true;
    } else if (bfs_sql_parser_accept(parser, "COMMENT")) {
        change->column.comment = bfs_sql_parser_string(parser, "a comment in single quotes");
        change->keeps_type = change->keeps_null_rule = true;
    } else if (bfs_sql_parser_at(parser, "SET") || bfs_sql_parser_at(parser, "DROP")) {
        change->column.not_null = bfs_sql_parser_at(parser, "SET");
        change->keeps_type = true;
        bfs_sql_parser_advance(parser);
        bfs_sql_parser_expect(parser, "NOT");
        bfs_sql_parser_expect(parser, "NULL");
    } else {
        return false;
    }
    return true;
}

static struct bfs_sql_column_change parse_change(struct bfs_sql_parser *parser,
                                                 enum bfs_column_change_kind kind)
{
    struct bfs_sql_column_change change = { .kind = kind };
    bfs_sql_parser_refuse_any(parser, refused_elements);
    change.column.name = bfs_sql_parser_name(parser, "a column's name");
    if (kind == BFS_ADD_COLUMN ||
        (kind == BFS_MODIFY_COLUMN && !parse_one_trait(parser, &change))) {
        change.column.type = bfs_parse_type(parser);
        bfs_parse_attributes(parser, &change.column, NULL);
    }
    bfs_sql_parser_refuse_any(parser, refused_endings);
    return change;
}

void bfs_parse_column_changes(struct bfs_sql_parser *parser, struct bfs_sql_statement *statement,
                              enum bfs_column_change_kind kind)
{
    statement->kind = BFS_SQL_ALTER_COLUMNS;
    if (!bfs_sql_parser_accept(parser, "COLUMN"))
        bfs_sql_parser_accept(parser, "COLUMNS");
    bool has_brackets = bfs_sql_parser_accept(parser, "(");
    if (!has_brackets && parser->token.kind != BFS_TOKEN_END)
        parser->progress.open_ended = true;
    do
        BFS_SQL_PARSER_PUSH(parser, &statement->column_changes, parse_change(parser, kind));
    while (bfs_sql_parser_accept(parser, ","));
    if (has_brackets)
        bfs_sql_parser_end_list(parser);
}

void bfs_parse_column_rename(struct bfs_sql_parser *parser, struct bfs_sql_statement *statement)
{
    statement->kind = BFS_SQL_ALTER_COLUMNS;
    bfs_sql_parser_accept(parser, "COLUMN");
    struct bfs_sql_column_change change = parse_change(parser, BFS_RENAME_COLUMN);
    bfs_sql_parser_expect(parser, "TO");
    change.new_name = bfs_sql_parser_name(parser, "the column's new name");
    BFS_SQL_PARSER_PUSH(parser, &statement->column_changes, change);
}
