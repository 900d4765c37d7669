/* A MERGE's source, held in memory and hashed on the equalities in ON.
 *
 * The hash only finds candidates; ON itself says which of them match. */
#pragma once

#include "fs/sql/change_plan.h"
#include "layout/expression/evaluate.h"

/* Zeroed is empty. */
struct bfs_join {
    struct bfs_batch rows; /* of the source, in its queryable columns */
    bool *matched;         /* by row */
    uint32_t last_match;   /* the row that bfs_join_match() last found */
    /* What a row of the target must satisfy to have a match, for the scan to prune by; or NULL. */
    struct bfs_expression *filter;

    struct bfs_expression *condition; /* borrowed */
    size_t target_width;
    struct bfs_batch joined; /* one row, whose cells are borrowed */
    BFS_ARRAY(struct bfs_join_key) keys;
    uint32_t *chains; /* by hash: a row's index plus one, or 0 */
    uint32_t *links;  /* by row: the same for the next in its chain */
    size_t mask;
    struct bfs_evaluator evaluator;
};

/* Sets up join->joined alone, which is all that a statement without a source needs. */
int bfs_join_init(struct bfs_join *join, const struct bfs_change_plan *plan, struct bfs_err *err);
/* -EFBIG if the source is too large, and -ENOTSUP if ON has no equality between the tables. */
int bfs_join_load(struct bfs_join *join, const struct bfs_change_plan *plan,
                  struct bfs_table *source, struct bfs_err *err);
void bfs_join_free(struct bfs_join *join);

/* Whether ON reads only the target's primary key, and no two keys can match one source row. */
bool bfs_join_is_on_key(const struct bfs_join *join, const struct bfs_definition *target);

/* Each makes a row its half of join->joined. The batch begins with the target's columns, and
 * may lack those after them that nothing reads. */
void bfs_join_show_target(struct bfs_join *join, const struct bfs_batch *batch, size_t row);
void bfs_join_show_source(struct bfs_join *join, size_t row);
/* Returns 1 if a condition is TRUE of join->joined, else 0. */
int bfs_join_test(struct bfs_join *join, const struct bfs_expression *condition,
                  struct bfs_err *err);
/* Returns 1, having shown and marked the source row that matches the target row; or 0 if there is
 * none. A second one is -EINVAL. */
int bfs_join_match(struct bfs_join *join, struct bfs_err *err);
