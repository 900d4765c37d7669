subdir('query')

sql = declare_dependency(
  dependencies: table,
  link_with: static_library('sql',
    'arena.c', 'bind.c', 'change_plan.c', 'join.c', 'lexer.c', 'literal.c', 'output.c',
    'parse_alter.c', 'parse_bare.c', 'parse_change.c', 'parse_columns.c', 'parse_create.c',
    'parse_duration.c', 'parse_expression.c', 'parse_from.c', 'parse_operand.c', 'parse_rows.c',
    'parse_select.c', 'parse_statement.c', 'parse_type.c', 'parser.c',
    'place.c', 'result.c', 'run.c', 'run_call.c', 'run_change.c', 'run_insert.c',
    'run_partitions.c', 'run_show.c', 'run_snapshots.c', 'run_tables.c',
    'script.c', 'session.c', 'show_create.c', 'splitter.c', 'where.c',
    query_sources,
    dependencies: table))
