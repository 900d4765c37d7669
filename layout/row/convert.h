/* Values of a column whose type has been widened, moved between its old type and its new one. */
#pragma once

#include "layout/row/batch.h"

/* Whether `to` holds every value of `from` exactly. True of a type and itself. */
bool bfs_type_widens(struct bfs_type from, struct bfs_type to);
/* Whether the two have one storage and one scale, so that a value needs no converting. */
bool bfs_type_held_alike(struct bfs_type left, struct bfs_type right);

/* Numbers as they lie in memory, aligned or not. */
struct bfs_numbers {
    const void *values;
    enum bfs_storage storage; /* not BFS_STORAGE_BYTES */
    unsigned scale;
    size_t count;
};

/* Sets the values, and not the nulls, of a column of type `to` from `row` on. A number that the
 * type cannot hold becomes some other: only a reader from before a widening meets one, in a row
 * that was written since and is hidden from it. */
void bfs_numbers_convert(struct bfs_numbers numbers, struct bfs_type to, struct bfs_column *column,
                         size_t row);

/* Appends source's rows, matching columns by field id. Each type is the source's or a wider one.
 * A column that the source lacks gets `missing` for its nulls: 1 or BFS_ABSENT. */
int bfs_batch_convert(struct bfs_batch *batch, const struct bfs_batch *source, uint8_t missing,
                      struct bfs_err *err);
