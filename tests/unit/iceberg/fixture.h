/* An Iceberg table (day STRING, id INT), partitioned by day and bucketed by id, in a scratch
 * warehouse. Its files are only names: file N is data/N, and holds N + 1 rows whose ids are N. */
#pragma once

#include <criterion/criterion.h>
#include <jansson.h>

#include "layout/lake/lake.h"

#define METADATA "default.db/t/metadata/"
#define cr_assert_ok(call) cr_assert_eq(call, 0, "%s", fixture.err.text)

struct fixture {
    char root[32];
    struct bfs_warehouse *warehouse;
    struct bfs_lake_shape shape;
    struct bfs_lake_table *table;
    const char *writer;
    struct bfs_err err;
};

extern struct fixture fixture;
static const struct bfs_lake_format *const iceberg = &bfs_iceberg_format;

void fixture_start(void);
void fixture_end(void);
/* Another handle, refreshed. */
struct bfs_lake_table *fixture_open(void);
int fixture_define(struct bfs_lake_table *table);

/* Adds one file and removes another, either of which may be -1. Sets the note "last" to `added`. */
int fixture_commit(struct bfs_lake_table *table, int added, int removed);
/* The same, for a change whose flags are set. */
int fixture_commit_change(struct bfs_lake_table *table, struct bfs_lake_change change, int added,
                          int removed);
/* Bit N is set if file N is live, or needed. N is below 64. */
uint64_t fixture_live(struct bfs_lake_table *table);
uint64_t fixture_needed(struct bfs_lake_table *table);

/* The caller frees these. The text is NULL if there is no such key. */
char *fixture_read(const char *key);
json_t *fixture_metadata(void);
/* Commits the next version as another engine would, and releases it. */
void fixture_publish(json_t *metadata);
