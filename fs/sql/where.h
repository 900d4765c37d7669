/* A condition by itself, as a name in _where/ spells it: SQL in which values need no quotes. */
#pragma once

#include "layout/expression/expression.h"

/* The caller releases *out, which names columns by their position in schema. */
int bfs_sql_compile_where(const struct bfs_schema *schema, struct bfs_slice text,
                          struct bfs_expression **out, struct bfs_err *err);
