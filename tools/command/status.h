/* The parts of `bucketfs status`. A census is read from a table's own files, so it holds nothing
 * that its user could not read there. Its texts are users' own: escape them before printing. */
#pragma once

#include <stdio.h>

#include "layout/base/array.h"
#include "layout/base/buffer.h"

struct bfs_census_bucket {
    uint64_t number;
    uint64_t rows;
    uint64_t bytes;
};

struct bfs_census_partition {
    struct bfs_slice name; /* empty in a table without partitions */
    uint64_t bucket_count;
    uint64_t rows;
    uint64_t bytes;
    uint64_t fullest_rows;
    size_t first_filled; /* its range of the census's `filled` */
    size_t filled_count;
};

struct bfs_census_consumer {
    char *name;
    uint64_t lag_rows;
    uint64_t lost_rows;
};

struct bfs_advice {
    const char *topic;
    struct bfs_err sentence;
};

/* Zeroed is empty. */
struct bfs_census {
    const char *name; /* borrowed */
    uint64_t rows;
    uint64_t bytes;
    BFS_ARRAY(struct bfs_census_partition) partitions; /* by name */
    BFS_ARRAY(struct bfs_census_bucket) filled;        /* the buckets that have rows */
    BFS_ARRAY(struct bfs_census_consumer) consumers;   /* by name */
    BFS_ARRAY(struct bfs_advice) advice;
    const struct bfs_census_partition *most_skewed; /* NULL unless one is worth advice */

    /* The files' text, which the slices point into. */
    struct bfs_buffer status;
    struct bfs_buffer buckets;
    struct bfs_buffer bucket_num;
    struct bfs_buffer bucket_key;
};

/* Appends all of a file in the open folder to *out. */
int bfs_census_read_file(int folder, const char *path, struct bfs_buffer *out, struct bfs_err *err);
/* Reads the table whose folder is open. The caller frees *out, even after a failure. */
int bfs_census_take(int folder, const char *name, struct bfs_census *out, struct bfs_err *err);
void bfs_census_free(struct bfs_census *census);
/* A line of _status. One that is not there is empty, or 0. */
struct bfs_slice bfs_census_text(const struct bfs_census *census, const char *key);
uint64_t bfs_census_figure(const struct bfs_census *census, const char *key);
bool bfs_census_is_partitioned(const struct bfs_census *census);
/* The fullest bucket's rows over the mean: 1 when they are even, and 0 without rows. */
double bfs_census_skew(const struct bfs_census_partition *partition);

/* Fills in `advice` and `most_skewed`. */
int bfs_census_advise(struct bfs_census *census, struct bfs_err *err);

struct bfs_status_style {
    bool has_colour;
    bool has_blocks; /* else bars are drawn in ASCII */
    size_t most_partitions;
    size_t most_buckets; /* of each partition */
};

void bfs_census_draw(const struct bfs_census *census, const struct bfs_status_style *style,
                     struct bfs_buffer *out);
void bfs_census_print_json(const struct bfs_census *census, struct bfs_buffer *out);
