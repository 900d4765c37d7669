/* Iceberg's REST catalog. Any thread, and any number of tables. */
#pragma once

#include "layout/lake/iceberg/catalog.h"

struct bfs_rest_options {
    const char *url;
    const char *prefix;     /* or NULL, to ask the catalog for it */
    const char *token_file; /* or NULL: an absolute path, read for each request */
};

/* Copies the options and checks them, and sends nothing. */
int bfs_rest_catalog_open(const struct bfs_rest_options *options, struct bfs_iceberg_catalog **out,
                          struct bfs_err *err);
/* As for a warehouse. */
void bfs_rest_catalog_interrupt(struct bfs_iceberg_catalog *catalog);
