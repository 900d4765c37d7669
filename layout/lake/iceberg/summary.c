#include "layout/lake/iceberg/summary.h"

#include <inttypes.h>

struct measure {
    const char *added_key;
    const char *removed_key;
    const char *total_key; /* or NULL */
    uint64_t added;
    uint64_t removed;
};

void bfs_iceberg_tally_add(struct bfs_iceberg_tally *tally, const json_t *entry)
{
    const json_t *file = json_object_get(entry, "data_file");
    uint64_t content = (uint64_t)bfs_iceberg_number(file, "content");
    content = BFS_MIN(content, (uint64_t)BFS_ICEBERG_EQUALITY_DELETES);
    tally->files[content]++;
    tally->rows[content] += (uint64_t)bfs_iceberg_number(file, "record_count");
    tally->size_bytes += (uint64_t)bfs_iceberg_number(file, "file_size_in_bytes");
}

static uint64_t delete_files(const struct bfs_iceberg_tally *tally)
{
    return tally->files[BFS_ICEBERG_POSITION_DELETES] + tally->files[BFS_ICEBERG_EQUALITY_DELETES];
}

static const char *operation_of(const struct bfs_lake_change *change,
                                const struct bfs_iceberg_tally *added)
{
    if (change->keeps_rows || change->forgets_past)
        return "replace";
    if (change->removed_count == 0 && delete_files(added) == 0)
        return "append";
    return added->files[BFS_ICEBERG_DATA] == 0 ? "delete" : "overwrite";
}

static bool put_count(json_t *summary, const char *key, uint64_t count)
{
    return bfs_iceberg_set(summary, key, json_sprintf("%" PRIu64, count));
}

/* A total that the parent lacks stays unknown. */
static bool put_measure(json_t *summary, const json_t *parent, const struct measure *measure)
{
    if (measure->added > 0 && !put_count(summary, measure->added_key, measure->added))
        return false;
    if (measure->removed > 0 && !put_count(summary, measure->removed_key, measure->removed))
        return false;
    if (measure->total_key == NULL)
        return true;
    const char *before =
        parent == NULL ? "0"
                       : bfs_iceberg_text(json_object_get(parent, "summary"), measure->total_key);
    uint64_t total = strtoull(before, NULL, 10) + measure->added;
    return before[0] == '\0' || total < measure->removed ||
           put_count(summary, measure->total_key, total - measure->removed);
}

json_t *bfs_iceberg_summary(const struct bfs_lake_change *change, const json_t *parent,
                            const struct bfs_iceberg_tally *added,
                            const struct bfs_iceberg_tally *removed)
{
    const struct measure measures[] = {
        { "added-data-files", "deleted-data-files", "total-data-files",
          added->files[BFS_ICEBERG_DATA], removed->files[BFS_ICEBERG_DATA] },
        { "added-records", "deleted-records", "total-records", added->rows[BFS_ICEBERG_DATA],
          removed->rows[BFS_ICEBERG_DATA] },
        { "added-files-size", "removed-files-size", "total-files-size", added->size_bytes,
          removed->size_bytes },
        { "added-delete-files", "removed-delete-files", "total-delete-files", delete_files(added),
          delete_files(removed) },
        { "added-position-delete-files", "removed-position-delete-files", NULL,
          added->files[BFS_ICEBERG_POSITION_DELETES],
          removed->files[BFS_ICEBERG_POSITION_DELETES] },
        { "added-position-deletes", "removed-position-deletes", "total-position-deletes",
          added->rows[BFS_ICEBERG_POSITION_DELETES], removed->rows[BFS_ICEBERG_POSITION_DELETES] },
        { "added-equality-deletes", "removed-equality-deletes", "total-equality-deletes",
          added->rows[BFS_ICEBERG_EQUALITY_DELETES], removed->rows[BFS_ICEBERG_EQUALITY_DELETES] },
    };
    json_t *summary =
        json_pack("{ss ss ss ss*}", "operation", operation_of(change, added), "engine-name",
                  "bucketfs", "engine-version", BFS_VERSION, BFS_ICEBERG_WRITER, change->writer);
    bool is_whole = change->note.name == NULL ||
                    bfs_iceberg_set(summary, change->note.name, json_string(change->note.value));
    for (size_t i = 0; is_whole && i < BFS_COUNT(measures); i++)
        is_whole = put_measure(summary, parent, &measures[i]);
    return bfs_iceberg_whole(summary, is_whole);
}
