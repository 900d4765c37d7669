/* The words after -o. One table drives parsing, checks and help. */
#pragma once

#include <stdio.h>

#include "fs/table/store.h"

/* Applies a comma-separated list. Of an option given twice, the last counts. */
int bfs_mount_options_parse(const char *list, struct bfs_store_options *options,
                            struct bfs_err *err);
void bfs_mount_options_print(FILE *out);
