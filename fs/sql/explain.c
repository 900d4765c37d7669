#include "fs/sql/explain.h"

static const struct step {
    const char *name;
    const char *unit;
} steps[] = {
    [BFS_PRUNE_PARTITION] = { "partition", "partitions" },
    [BFS_PRUNE_BUCKET] = { "bucket", "buckets" },
    [BFS_PRUNE_SHARD] = { "shard", "bucket files" },
    [BFS_PRUNE_BOUNDS] = { "min/max", "row groups" },
    [BFS_PRUNE_BLOOM] = { "bloom filter", "row groups" },
    [BFS_PRUNE_NOTHING] = { "filter", "row groups" },
};

static const struct bfs_result_column columns[] = {
    { "step", BFS_STRING },    { "unit", BFS_STRING },         { "seen", BFS_BIGINT },
    { "skipped", BFS_BIGINT }, { "row_groups", BFS_BIGINT },   { "row_groups_skipped", BFS_BIGINT },
    { "rows", BFS_BIGINT },    { "rows_skipped", BFS_BIGINT },
};

static struct bfs_value figure(uint64_t count, bool is_known)
{
    return (struct bfs_value){ .null = !is_known, .integer = (int64_t)count };
}

int bfs_explain_scan(const struct bfs_scan_counts *counts, bool was_run, struct bfs_result **out,
                     struct bfs_err *err)
{
    struct bfs_batch *rows;
    int rc = bfs_result_listing(columns, BFS_COUNT(columns), out, &rows, err);
    for (size_t i = 0; rc == 0 && i < BFS_COUNT(steps); i++) {
        const struct bfs_scan_tally *tally = &counts->steps[i];
        bool is_known = was_run || i < BFS_PRUNE_BOUNDS;
        struct bfs_value values[] = {
            bfs_result_text(steps[i].name),       bfs_result_text(steps[i].unit),
            figure(tally->seen, is_known),        figure(tally->skipped, is_known),
            figure(tally->pieces_seen, is_known), figure(tally->pieces_skipped, is_known),
            figure(tally->rows_seen, is_known),   figure(tally->rows_skipped, is_known),
        };
        rc = bfs_batch_append_row(rows, values, err);
    }
    return rc;
}
