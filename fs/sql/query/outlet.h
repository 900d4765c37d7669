/* The short queue between the threads that make a result and the one that reads it. When it is
 * full they wait, so a result that nobody reads costs no more than that. */
#pragma once

#include "fs/sql/result.h"

struct bfs_outlet;

int bfs_outlet_create(struct bfs_schema *schema, struct bfs_waker waker, struct bfs_outlet **out,
                      struct bfs_err *err);
/* Accepts NULL. */
void bfs_outlet_free(struct bfs_outlet *outlet);

/* For the makers, on any thread. */

/* Copies the batch's first columns. -ECANCELED once the reader has gone. */
int bfs_outlet_put(struct bfs_outlet *outlet, const struct bfs_batch *batch, struct bfs_err *err);
/* Replaces a notice that is still unread. */
void bfs_outlet_notify(struct bfs_outlet *outlet, const struct bfs_err *notice);
/* The reader gets what was put, and then the end, or the failure if rc is negative. */
void bfs_outlet_end(struct bfs_outlet *outlet, int rc, const struct bfs_err *failure);
/* -ECANCELED once the reader has gone. */
int bfs_outlet_check(const struct bfs_outlet *outlet, struct bfs_err *err);

/* For the reader. */

/* As a result's `next`. */
int bfs_outlet_take(struct bfs_outlet *outlet, const struct bfs_batch **batch, struct bfs_err *err);
void bfs_outlet_abandon(struct bfs_outlet *outlet);
