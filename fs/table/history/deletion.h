/* Rows to delete, named by their offsets, on their way into a commit.
 *
 * Deleting rewrites nothing. Each piece has the set of its rows that are dead now, which is all
 * that a reader of the present needs; the manifest's history says which commit deleted which.
 * Whoever gathers rows holds table->merging or the table's lock until they are applied, so that the
 * pieces stay. */
#pragma once

#include "fs/table/commit.h"
#include "fs/table/read/selection.h"

struct bfs_deletion_part {
    struct bfs_piece *piece;  /* retained */
    BFS_ARRAY(uint32_t) rows; /* offsets, counted from the piece's first */
    struct bfs_row_set *dead; /* the piece's next set */
};

/* Zeroed is empty. */
struct bfs_deletion {
    BFS_ARRAY(struct bfs_deletion_part) parts;
    uint64_t rows;
};

void bfs_deletion_free(struct bfs_deletion *deletion);
/* A live row. The rows of one piece come together. */
int bfs_deletion_add(struct bfs_deletion *deletion, struct bfs_piece *piece, uint64_t offset,
                     struct bfs_err *err);
/* A live row of the piece that one of its parts has already. */
int bfs_deletion_add_to_part(struct bfs_deletion *deletion, size_t index, uint64_t offset,
                             struct bfs_err *err);

/* The rest is under the table's lock. */

/* Makes each piece's next set of dead rows. */
int bfs_deletion_prepare(struct bfs_deletion *deletion, struct bfs_err *err);
/* Into a commit whose counters have been advanced: one prepared part; or all, with their history.
 */
void bfs_deletion_put_part(const struct bfs_deletion_part *part, struct bfs_commit *commit);
void bfs_deletion_put(struct bfs_deletion *deletion, struct bfs_commit *commit);
void bfs_deletion_apply(struct bfs_deletion *deletion, struct bfs_table *table, uint64_t seq);
