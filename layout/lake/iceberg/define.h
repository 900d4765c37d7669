/* Creating a table, and evolving its schema and its default partition spec. */
#pragma once

#include "layout/lake/lake.h"

int bfs_iceberg_define(struct bfs_lake_table *lake, const struct bfs_lake_shape *shape,
                       struct bfs_lake_note note, struct bfs_err *err);
