/* Making a snapshot: its manifests are stored, then their list, and then the catalog is told. */
#pragma once

#include "layout/lake/lake.h"

int bfs_iceberg_commit(struct bfs_lake_table *lake, const struct bfs_lake_change *change,
                       struct bfs_err *err);
