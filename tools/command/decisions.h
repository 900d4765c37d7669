/* What `load --create` decided about its files, gathered as lines of text for a terminal. */
#pragma once

#include <stdio.h>

#include "layout/base/buffer.h"
#include "layout/row/schema.h"
#include "layout/text/discover.h"

/* Zeroed is empty. */
struct bfs_decisions {
    const char *file; /* borrowed: the one that is being read */
    struct bfs_buffer text;
    struct bfs_err first_refusal; /* empty unless a line could be no row */
};

/* Borrows decisions. */
struct bfs_discovery_observer bfs_decisions_observer(struct bfs_decisions *decisions);
/* Says how the file that is being read is laid out. */
void bfs_decisions_add_form(struct bfs_decisions *decisions, const char *form);
/* Prints them, and then the table's columns. */
int bfs_decisions_print(struct bfs_decisions *decisions, const char *table,
                        const struct bfs_schema *schema, FILE *out, struct bfs_err *err);
void bfs_decisions_free(struct bfs_decisions *decisions);
