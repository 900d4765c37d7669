/* The values that rows written into a partition's own folder may leave out. */
#pragma once

#include "fs/table/catalog/definition.h"

/* May be moved. */
struct bfs_presets {
    const struct bfs_value **by_column; /* for the parser; NULL if there are none */
    struct bfs_value *values;
    struct bfs_batch keys; /* owns their bytes */
};

/* partition may be NULL or "". Free them even after a failure. */
int bfs_presets_init(struct bfs_presets *presets, const struct bfs_definition *definition,
                     const char *partition, struct bfs_err *err);
void bfs_presets_free(struct bfs_presets *presets);
