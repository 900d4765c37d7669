/* A split is some of the delta's parts that one thread turns into files.
 *
 * Rows are placed by the lake's own bucket function. Where that is the table's too, a split is one
 * bucket and its rows go straight into a file. Otherwise it is a partition, and they are sorted by
 * their bucket first, so that one file is open at a time however many buckets there are. */
#include "fs/service/tier/output_file.h"
#include "fs/service/tier/ranked.h"
#include "fs/service/tier/steps.h"
#include "fs/table/crew.h"
#include "layout/lake/cells.h"
#include "layout/route/bucket.h"

enum {
    SPLIT_ROWS = 4 << 20, /* then a new one begins, so that one large bucket keeps threads busy */
};

struct split {
    size_t first;
    size_t end;
};

struct work {
    struct bfs_proposal *proposal;
    const struct bfs_delta *delta;
    bool keeps_buckets;
    bool sorts_by_key;
    BFS_ARRAY(struct split) splits;
    struct bfs_scan **forks; /* for each thread */
};

/* One thread's, for one split. */
struct writing {
    const struct work *work;
    const struct bfs_link *link;
    struct bfs_lake_file place;
    struct bfs_output_file output;
    struct bfs_ranked ranked; /* zeroed until a row needs it */
    struct bfs_batch rows;
    BFS_ARRAY(uint64_t) buckets;
    BFS_ARRAY(uint32_t) listed;
};

/* A row's sequence number is even, which leaves the next one for its tombstone. */
static int convert(struct writing *writing, const struct bfs_batch *scanned, uint32_t bucket,
                   struct bfs_err *err)
{
    struct bfs_batch *rows = &writing->rows;
    size_t width = writing->link->shape.schema->count;
    rows->rows = 0;
    int rc = bfs_batch_reserve(rows, scanned->rows, err);
    for (size_t i = 0; rc == 0 && i < width; i++)
        rc =
            bfs_lake_cells_out(scanned->schema->fields[i].type, &scanned->columns[i], scanned->rows,
                               rows->schema->fields[i].type, &rows->columns[i], err);
    if (rc < 0)
        return rc;
    const int64_t *seqs = scanned->columns[width + BFS_DELTA_SEQ].integers;
    const int64_t *offsets = scanned->columns[width + BFS_DELTA_OFFSET].integers;
    struct bfs_column *extra = rows->columns + width;
    for (size_t row = 0; row < scanned->rows; row++) {
        bfs_column_set_integer(&extra[BFS_LAKE_ROW_ID], row,
                               bfs_row_id(bucket, (uint64_t)offsets[row]));
        bfs_column_set_integer(&extra[BFS_LAKE_SEQUENCE], row, 2 * seqs[row]);
        bfs_column_set_integer(&extra[BFS_LAKE_IS_TOMBSTONE], row, 0);
    }
    rows->rows = scanned->rows;
    return 0;
}

/* Sets writing->buckets. Returns 1 if all are the one that is being written. */
static int find_buckets(struct writing *writing, struct bfs_err *err)
{
    const struct bfs_link *link = writing->link;
    const struct bfs_order *key = &link->shape.bucket_key;
    const struct bfs_batch *rows = &writing->rows;
    if (!BFS_RESERVE(&writing->buckets, rows->rows))
        return bfs_err_memory(err);
    uint64_t *buckets = writing->buckets.items;
    if (key->count == 0) {
        memset(buckets, 0, rows->rows * sizeof(*buckets));
        return 1;
    }
    enum bfs_bucket_function function = link->format->bucket_function;
    int rc = bfs_bucket_hash(function, rows, key->columns, key->count, 0, buckets, err);
    if (rc < 0)
        return rc;
    const uint8_t *nulls =
        function == BFS_BUCKET_ICEBERG ? rows->columns[key->columns[0]].nulls : NULL;
    bool are_all_here = true;
    for (size_t row = 0; row < rows->rows; row++) {
        bool has_none = nulls != NULL && nulls[row];
        buckets[row] = has_none ? BFS_LAKE_NULL_BUCKET : buckets[row] % writing->place.bucket_count;
        are_all_here &= buckets[row] == writing->place.bucket;
    }
    return are_all_here;
}

static int take_part(struct writing *writing, struct bfs_scan *fork,
                     const struct bfs_scan_part *part, struct bfs_err *err)
{
    const struct bfs_batch *scanned = NULL;
    int rc = bfs_link_check(writing->link, err);
    if (rc < 0)
        return rc;
    rc = bfs_scan_read_part(fork, part, &scanned, err);
    if (rc <= 0)
        return rc;
    rc = convert(writing, scanned, part->bucket, err);
    if (rc == 0)
        rc = find_buckets(writing, err);
    if (rc < 0)
        return rc;
    if (rc > 0 && writing->work->keeps_buckets && !writing->work->sorts_by_key)
        return bfs_output_file_put(&writing->output, &writing->rows, err);
    rc = writing->ranked.sorter != NULL
             ? 0
             : bfs_ranked_init(&writing->ranked, writing->link, BFS_RANK_BEFORE_KEY, err);
    return rc < 0 ? rc
                  : bfs_ranked_add(&writing->ranked, &writing->rows,
                                   (const int64_t *)writing->buckets.items, err);
}

static int put_run(struct writing *writing, const struct bfs_batch *sorted, size_t first,
                   size_t end, struct bfs_err *err)
{
    if (!BFS_RESERVE(&writing->listed, end - first))
        return bfs_err_memory(err);
    for (size_t row = first; row < end; row++)
        writing->listed.items[row - first] = (uint32_t)row;
    writing->rows.rows = 0;
    int rc = bfs_batch_gather(&writing->rows, sorted, writing->listed.items, end - first, err);
    return rc < 0 ? rc : bfs_output_file_put(&writing->output, &writing->rows, err);
}

static int put_sorted(void *context, struct bfs_batch *sorted, struct bfs_err *err)
{
    struct writing *writing = context;
    const int64_t *buckets = sorted->columns[sorted->schema->count - 1].integers;
    int rc = 0;
    for (size_t first = 0, end = 0; rc == 0 && first < sorted->rows; first = end) {
        while (end < sorted->rows && buckets[end] == buckets[first])
            end++;
        if (buckets[first] != writing->place.bucket)
            rc = bfs_output_file_end(&writing->output, 0, err);
        writing->place.bucket = (uint32_t)buckets[first];
        if (rc == 0)
            rc = put_run(writing, sorted, first, end, err);
    }
    return rc;
}

static int write_split(void *context, size_t member, size_t task, struct bfs_err *err)
{
    const struct work *work = context;
    const struct bfs_delta *delta = work->delta;
    struct split split = work->splits.items[task];
    const struct bfs_scan_part *first = &delta->parts.items[split.first];
    const struct bfs_delta_partition *partition = &delta->partitions.items[first->partition];
    struct writing writing = { .work = work, .link = work->proposal->link };
    writing.output = (struct bfs_output_file){ work->proposal, BFS_FILE_DATA, partition->id,
                                               .place = &writing.place };
    if (writing.link->shape.bucket_key.count > 0)
        writing.place =
            (struct bfs_lake_file){ .bucket = first->bucket, .bucket_count = first->bucket_count };

    int rc = bfs_link_partition(writing.link, delta->names.data + partition->name_start,
                                &writing.place, err);
    if (rc == 0)
        rc = bfs_batch_init(&writing.rows, writing.link->rows_schema, err);
    for (size_t i = split.first; rc == 0 && i < split.end; i++)
        rc = take_part(&writing, work->forks[member], &delta->parts.items[i], err);
    if (rc == 0 && writing.ranked.sorter != NULL)
        rc = bfs_ranked_drain(&writing.ranked, put_sorted, &writing, err);
    rc = bfs_output_file_end(&writing.output, rc, err);

    bfs_ranked_free(&writing.ranked);
    bfs_batch_free(&writing.rows);
    bfs_lake_file_free(&writing.place);
    free(writing.buckets.items);
    free(writing.listed.items);
    return rc;
}

static int list_splits(struct work *work, struct bfs_err *err)
{
    const bfs_scan_parts *parts = &work->delta->parts;
    for (struct split split = { 0, 0 }; split.first < parts->count; split.first = split.end) {
        const struct bfs_scan_part *first = &parts->items[split.first];
        for (uint64_t rows = 0; split.end < parts->count && rows < SPLIT_ROWS; split.end++) {
            const struct bfs_scan_part *part = &parts->items[split.end];
            if (part->partition != first->partition ||
                (work->keeps_buckets && part->bucket != first->bucket))
                break;
            rows += part->rows;
        }
        if (!BFS_PUSH(&work->splits, split))
            return bfs_err_memory(err);
    }
    return 0;
}

int bfs_propose_rows(struct bfs_proposal *proposal, const struct bfs_delta *delta,
                     struct bfs_err *err)
{
    const struct bfs_link *link = proposal->link;
    struct work work = {
        .proposal = proposal,
        .delta = delta,
        .keeps_buckets = link->shape.bucket_key.count == 0 ||
                         link->format->bucket_function == delta->definition->config.bucket_function,
        .sorts_by_key = bfs_lake_deleting_of(link->format, &link->shape) == BFS_LAKE_TOMBSTONES,
        .forks = calloc(proposal->threads, sizeof(struct bfs_scan *)),
    };
    if (work.forks == NULL)
        return bfs_err_memory(err);
    int rc = list_splits(&work, err);
    for (size_t i = 0; rc == 0 && i < proposal->threads; i++)
        rc = bfs_scan_fork(delta->scan, &work.forks[i], err);
    if (rc == 0)
        rc = bfs_crew_run(proposal->threads, work.splits.count, write_split, &work, err);
    for (size_t i = 0; i < proposal->threads; i++)
        bfs_scan_close(work.forks[i]);
    free(work.forks);
    free(work.splits.items);
    return rc;
}
