/* The columns that files in Hive-style paths have only in their folders' names. */
#pragma once

#include "layout/row/schema.h"
#include "tools/command/input_file.h"

/* Adds to the end of the schema each key of the paths that it lacks, with its type in `declared`
 * (which may be NULL), or else one that fits all of the key's values. */
int bfs_path_columns_add(const struct bfs_input_file *sources, size_t count,
                         const struct bfs_schema *declared, struct bfs_schema *schema,
                         struct bfs_err *err);
