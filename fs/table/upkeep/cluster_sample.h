/* Rows from all over some pieces, by which a curve ranks values. */
#pragma once

#include "fs/table/catalog/definition.h"
#include "fs/table/read/selection.h"

/* Makes *out a batch of the clustering columns. The caller frees it, even after a failure. */
int bfs_cluster_sample(const struct bfs_selection *sources, const struct bfs_definition *definition,
                       struct bfs_piece_reader *reader, struct bfs_batch *out, struct bfs_err *err);
