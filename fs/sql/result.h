/* The rows that a statement answers with, handed over a batch at a time. */
#pragma once

#include "layout/row/batch.h"

/* The first member of whatever produces the rows. */
struct bfs_result {
    struct bfs_schema *schema;
    /* Returns 1 and a batch that lives until the next call, or 0 at the end. */
    int (*next)(struct bfs_result *result, const struct bfs_batch **batch, struct bfs_err *err);
    void (*close)(struct bfs_result *result);
};

struct bfs_result_column {
    const char *name;
    enum bfs_kind kind;
};

/* A result that is held whole. The caller adds its rows to *rows, which the result owns. */
int bfs_result_listing(const struct bfs_result_column *columns, size_t count,
                       struct bfs_result **out, struct bfs_batch **rows, struct bfs_err *err);
/* Accepts NULL. */
void bfs_result_close(struct bfs_result *result);

/* A STRING cell that borrows text; NULL for NULL. */
static inline struct bfs_value bfs_result_text(const char *text)
{
    if (text == NULL)
        return (struct bfs_value){ .null = true };
    return (struct bfs_value){ .bytes = bfs_slice_of(text) };
}
