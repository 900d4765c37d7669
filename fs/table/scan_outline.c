#include "fs/table/scan_outline.h"

static struct bfs_outline_span span_from(const struct bfs_outline *outline, size_t first)
{
    struct bfs_outline_span span = { first, outline->selection.pieces.count, 0 };
    for (size_t i = first; i < span.end; i++)
        span.rows += bfs_outline_rows_of(&outline->selection.pieces.items[i]);
    return span;
}

static int add_bucket(struct bfs_outline *outline, const struct bfs_bucket *bucket,
                      struct bfs_err *err)
{
    for (size_t i = 0; i < bucket->lanes.count; i++) {
        const struct bfs_lane *lane = bucket->lanes.items[i];
        size_t first = outline->selection.pieces.count;
        int rc = bfs_selection_add_lane(&outline->selection, lane, err);
        if (rc < 0)
            return rc;
        struct bfs_outline_lane entry = { bucket->number, lane->shard, span_from(outline, first) };
        if (lane->first != NULL && !BFS_PUSH(&outline->lanes, entry))
            return bfs_err_memory(err);
    }
    return 0;
}

static int add_partition(struct bfs_outline *outline, const struct bfs_partition *partition,
                         struct bfs_err *err)
{
    size_t first = outline->selection.pieces.count;
    for (size_t i = 0; i < partition->buckets.count; i++) {
        int rc = add_bucket(outline, partition->buckets.items[i], err);
        if (rc < 0)
            return rc;
    }
    struct bfs_outline_partition entry = { outline->names.size, partition->bucket_count,
                                           outline->lanes.count, span_from(outline, first) };
    bfs_buffer_put(&outline->names, partition->name, strlen(partition->name) + 1);
    return BFS_PUSH(&outline->partitions, entry) ? 0 : bfs_err_memory(err);
}

int bfs_outline_take(struct bfs_outline *outline, const struct bfs_contents *contents,
                     struct bfs_err *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < contents->by_name.count; i++)
        rc = add_partition(outline, contents->by_name.items[i], err);
    return rc < 0 ? rc : bfs_buffer_check(&outline->names, err);
}

void bfs_outline_free(struct bfs_outline *outline)
{
    bfs_selection_free(&outline->selection);
    bfs_buffer_free(&outline->names);
    free(outline->lanes.items);
    free(outline->partitions.items);
    *outline = (struct bfs_outline){ 0 };
}
