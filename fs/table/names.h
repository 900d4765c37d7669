/* What tables, columns and loads may be called. */
#pragma once

#include "layout/row/schema.h"

int bfs_name_check_table(const char *name, struct bfs_err *err);
int bfs_name_check_load(const char *name, struct bfs_err *err);
/* Also their number, and that no two differ only in case. */
int bfs_name_check_columns(const struct bfs_schema *schema, struct bfs_err *err);
