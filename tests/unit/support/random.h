/* Seeded randomness for property tests. BFS_SEED in the environment replays or varies a run. */
#pragma once

#include "layout/row/batch.h"

struct test_random {
    uint64_t state;
};

/* Prints the seed, so that a failure can be repeated. */
struct test_random test_random_start(const char *test_name);
uint64_t test_random_next(struct test_random *random);
/* From 0 to limit - 1. */
uint64_t test_random_below(struct test_random *random, uint64_t limit);

/* A schema with a nullable column of every type, at the precisions where their storage changes. */
struct bfs_schema *test_schema_of_every_type(void);
/* Appends valid rows that favour the edges: extremes, NULLs, quotes, line ends, repeats. */
void test_random_rows(struct test_random *random, struct bfs_batch *batch, size_t count);
/* Fails the test unless the two hold the same values, bit for bit. */
void test_assert_same_rows(const struct bfs_batch *actual, const struct bfs_batch *expected);
