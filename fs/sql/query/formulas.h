/* A list of expressions, and the means to compute it over batches. */
#pragma once

#include "layout/base/array.h"
#include "layout/expression/evaluate.h"

struct bfs_formulas {
    BFS_ARRAY(struct bfs_expression *) items;
    struct bfs_schema *schema; /* a field for each */
};

/* bfs_formulas_free() is safe after a failure, and on a zeroed list. */
int bfs_formulas_init(struct bfs_formulas *formulas, struct bfs_err *err);
void bfs_formulas_free(struct bfs_formulas *formulas);
/* Retains the expression, and returns its position. */
int bfs_formulas_add(struct bfs_formulas *formulas, struct bfs_expression *expression,
                     const char *name, struct bfs_err *err);
/* The position of an equal expression among the first `count`, or -1. */
int bfs_formulas_find(const struct bfs_formulas *formulas, size_t count,
                      const struct bfs_expression *expression);
/* The position of an equal expression, which is added if there is none. */
int bfs_formulas_include(struct bfs_formulas *formulas, struct bfs_expression *expression,
                         struct bfs_err *err);

/* For one thread at a time. */
struct bfs_projection {
    const struct bfs_formulas *formulas;
    struct bfs_evaluator evaluator;
    struct bfs_batch computed;
    struct bfs_batch view; /* the outcome. A formula that is only a column borrows the input's */
    const struct bfs_batch *taken; /* the rows that it came from: the input, or else `portion` */
    struct bfs_batch portion;
};

/* Borrows the formulas. bfs_projection_free() is safe after a failure, and when zeroed. */
int bfs_projection_init(struct bfs_projection *projection, const struct bfs_formulas *formulas,
                        struct bfs_err *err);
void bfs_projection_free(struct bfs_projection *projection);
/* Computes the input's rows from `first` on, but no more than make a few megabytes, and at least
 * one. view.rows says how many. Every input has the same columns. */
int bfs_projection_apply(struct bfs_projection *projection, const struct bfs_batch *input,
                         size_t first, struct bfs_err *err);
