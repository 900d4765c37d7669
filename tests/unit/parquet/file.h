/* A Parquet file in memory, and the steps that every test of one takes. */
#pragma once

#include <criterion/criterion.h>

#include "layout/parquet/directory.h"
#include "layout/parquet/reader.h"
#include "layout/parquet/writer.h"
#include "tests/unit/support/random.h"

struct test_file {
    int fd;
    struct bfs_parquet_extent extent;
    struct bfs_parquet_reader *reader;
};

int test_empty_file(void);
/* Writes batch as a file of one group, and seeks to it. */
struct test_file test_file_of(const struct bfs_batch *batch);
void test_file_close(struct test_file *file);
/* Seeks again and reads into an emptied batch. */
int test_file_read(struct test_file *file, struct bfs_batch *batch, struct bfs_err *err);
/* Gives the group's bytes and its directory. The caller frees both. */
char *test_file_group(const struct test_file *file, struct bfs_parquet_directory *directory);

/* An empty batch, which takes over the reference to schema. */
struct bfs_batch test_batch_of(struct bfs_schema *schema);
/* An empty batch of one nullable column, with field id 1. */
struct bfs_batch test_column_of(struct bfs_type type);
void test_append(struct bfs_batch *batch, struct bfs_value value);
/* Rows of every type: runs of up to longest_run, drawn from `distinct` random rows. */
struct bfs_batch test_rows(struct test_random *random, bool not_null, size_t rows, size_t distinct,
                           size_t longest_run);
