/* What the cells of one column have shown so far, and the type that follows from it. */
#pragma once

#include "layout/row/type.h"
#include "layout/text/discover.h"

/* Zeroed, it has seen nothing. */
struct bfs_evidence {
    unsigned shapes;  /* a bit for each kind of text seen */
    unsigned sources; /* a bit for each enum bfs_found_kind */
    bool exceeds_bigint;
    bool exceeds_double;
    int64_t whole_digits; /* the most before the point */
    int64_t scale;        /* the most after it, trailing zeros aside */
    uint8_t time_precision;
    struct bfs_err *doubt; /* about the first ambiguous cell, or NULL */
};

int bfs_evidence_add(struct bfs_evidence *evidence, const struct bfs_found_cell *cell,
                     const struct bfs_input_options *options, struct bfs_err *err);
/* -EINVAL if the type would be a number or a date, and a cell is ambiguous. */
int bfs_evidence_type(const struct bfs_evidence *evidence, struct bfs_type *out,
                      struct bfs_err *err);
void bfs_evidence_free(struct bfs_evidence *evidence);
