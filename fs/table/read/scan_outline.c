#include "fs/table/read/scan_outline.h"

#include "fs/table/state.h"
#include "fs/table/streams/window.h"

static struct bfs_outline_span span_of(const struct bfs_outline *outline, size_t first, size_t end)
{
    struct bfs_outline_span span = { first, end, 0 };
    for (size_t i = first; i < end; i++)
        span.rows += bfs_outline_rows_of(&outline->selection.pieces.items[i]);
    return span;
}

static const struct bfs_lane *lane_of(const struct bfs_outline *outline, size_t piece)
{
    return outline->selection.pieces.items[piece].piece->lane;
}

static const struct bfs_record_key *key_of(const struct bfs_outline *outline, size_t piece)
{
    return &outline->selection.pieces.items[piece].piece->key;
}

/* Describes some pieces of the selection, which are all that it has of a partition. */
static int describe(struct bfs_outline *outline, const struct bfs_partition *partition,
                    size_t first, size_t end, struct bfs_err *err)
{
    for (size_t start = first, next = first; start < end; start = next) {
        while (next < end && lane_of(outline, next) == lane_of(outline, start))
            next++;
        const struct bfs_record_key *key = key_of(outline, start);
        struct bfs_outline_lane lane = { (uint32_t)key->bucket, key->shard,
                                         span_of(outline, start, next) };
        if (!BFS_PUSH(&outline->lanes, lane))
            return bfs_err_memory(err);
    }
    struct bfs_outline_partition entry = { outline->names.size, partition->bucket_count,
                                           outline->lanes.count, span_of(outline, first, end) };
    bfs_buffer_put(&outline->names, partition->name, strlen(partition->name) + 1);
    return BFS_PUSH(&outline->partitions, entry) ? 0 : bfs_err_memory(err);
}

static int add_partition(struct bfs_outline *outline, const struct bfs_partition *partition,
                         struct bfs_err *err)
{
    size_t first = outline->selection.pieces.count;
    struct bfs_piece_walk walk = { .partition = partition };
    int rc = 0;
    for (struct bfs_piece *piece; rc == 0 && (piece = bfs_piece_walk_next(&walk)) != NULL;)
        rc = bfs_selection_add_piece(&outline->selection, piece, err);
    return rc < 0 ? rc : describe(outline, partition, first, outline->selection.pieces.count, err);
}

int bfs_outline_take(struct bfs_outline *outline, const struct bfs_contents *contents,
                     struct bfs_err *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < contents->by_name.count; i++)
        rc = add_partition(outline, contents->by_name.items[i], err);
    return rc < 0 ? rc : bfs_buffer_check(&outline->names, err);
}

int bfs_outline_take_after(struct bfs_outline *outline, struct bfs_table *table, uint64_t after_seq,
                           struct bfs_err *err)
{
    struct bfs_window window;
    int rc = bfs_window_open(&window, table, (struct bfs_stream_place){ .done_seq = after_seq },
                             table->counters.seq, INT64_MIN, NULL, err);
    outline->after_seq = after_seq;
    outline->selection = window.selection;
    window.selection = (struct bfs_selection){ 0 };
    bfs_window_close(&window);

    size_t count = outline->selection.pieces.count;
    for (size_t first = 0, end = 0; rc == 0 && first < count; first = end) {
        uint64_t id = key_of(outline, first)->partition;
        while (end < count && key_of(outline, end)->partition == id)
            end++;
        rc = describe(outline, bfs_contents_find_id(&table->contents, id), first, end, err);
    }
    return rc < 0 ? rc : bfs_buffer_check(&outline->names, err);
}

int bfs_outline_open_partition(struct bfs_outline *outline, const char *name, uint32_t bucket_count,
                               struct bfs_err *err)
{
    size_t first = outline->selection.pieces.count;
    struct bfs_outline_partition entry = { outline->names.size, bucket_count, outline->lanes.count,
                                           span_of(outline, first, first) };
    bfs_buffer_put(&outline->names, name, strlen(name) + 1);
    return !outline->names.failed && BFS_PUSH(&outline->partitions, entry) ? 0
                                                                           : bfs_err_memory(err);
}

int bfs_outline_close_lane(struct bfs_outline *outline, uint32_t bucket, uint64_t shard,
                           struct bfs_err *err)
{
    struct bfs_outline_partition *last = &outline->partitions.items[outline->partitions.count - 1];
    struct bfs_outline_lane lane = {
        bucket, shard, span_of(outline, last->pieces.end, outline->selection.pieces.count)
    };
    if (!BFS_PUSH(&outline->lanes, lane))
        return bfs_err_memory(err);
    last->lanes_end = outline->lanes.count;
    last->pieces.end = lane.pieces.end;
    last->pieces.rows += lane.pieces.rows;
    return 0;
}

static const char *name_of(const struct bfs_outline *outline, size_t partition)
{
    return outline->names.data + outline->partitions.items[partition].name_start;
}

bool bfs_outline_has_partition(const struct bfs_outline *outline, const char *name)
{
    size_t count = outline->partitions.count;
    size_t place = BFS_LOWER_BOUND(count, strcmp(name_of(outline, at), name) < 0);
    return place < count && strcmp(name_of(outline, place), name) == 0;
}

/* One partition of one of two outlines. */
struct source {
    const struct bfs_outline *outline;
    size_t partition;
    const char *name;
    size_t age;
};

static int compare_sources(const void *left_source, const void *right_source)
{
    const struct source *left = left_source;
    const struct source *right = right_source;
    int order = strcmp(left->name, right->name);
    return order != 0 ? order : BFS_ORDER(right->age, left->age);
}

static int copy_lanes(struct bfs_outline *out, const struct source *source, bool keeps_buckets,
                      struct bfs_err *err)
{
    const struct bfs_outline *from = source->outline;
    const struct bfs_outline_partition *partition = &from->partitions.items[source->partition];
    size_t first_lane = source->partition == 0 ? 0 : partition[-1].lanes_end;
    int rc = 0;
    for (size_t i = first_lane; rc == 0 && i < partition->lanes_end; i++) {
        const struct bfs_outline_lane *lane = &from->lanes.items[i];
        for (size_t piece = lane->pieces.first; piece < lane->pieces.end; piece++) {
            struct bfs_selected selected = from->selection.pieces.items[piece];
            if (!BFS_PUSH(&out->selection.pieces, selected))
                return bfs_err_memory(err);
            bfs_piece_retain(selected.piece);
            bfs_row_set_retain(selected.hidden);
        }
        rc = bfs_outline_close_lane(out, keeps_buckets ? lane->bucket : 0, lane->shard, err);
    }
    return rc;
}

static int copy_partitions(struct bfs_outline *out, const struct source *sources, size_t count,
                           struct bfs_err *err)
{
    int rc = 0;
    for (size_t first = 0, end = 0; rc == 0 && first < count; first = end) {
        const struct source *source = &sources[first];
        while (end < count && strcmp(sources[end].name, source->name) == 0)
            end++;
        bool is_alone = end == first + 1;
        uint32_t bucket_count = source->outline->partitions.items[source->partition].bucket_count;
        rc = bfs_outline_open_partition(out, source->name, is_alone ? bucket_count : 1, err);
        for (size_t i = first; rc == 0 && i < end; i++)
            rc = copy_lanes(out, &sources[i], is_alone, err);
    }
    return rc;
}

int bfs_outline_absorb(struct bfs_outline *outline, const struct bfs_outline *older,
                       struct bfs_err *err)
{
    if (older->partitions.count == 0)
        return 0;
    size_t count = 0;
    struct source *sources =
        calloc(outline->partitions.count + older->partitions.count, sizeof(*sources));
    if (sources == NULL)
        return bfs_err_memory(err);
    for (size_t i = 0; i < outline->partitions.count; i++)
        sources[count++] = (struct source){ outline, i, name_of(outline, i), 0 };
    for (size_t i = 0; i < older->partitions.count; i++)
        sources[count++] = (struct source){ older, i, name_of(older, i), i + 1 };
    qsort(sources, count, sizeof(*sources), compare_sources);

    struct bfs_outline both = { .after_seq = outline->after_seq };
    int rc = copy_partitions(&both, sources, count, err);
    free(sources);
    bfs_outline_free(rc < 0 ? &both : outline);
    if (rc == 0)
        *outline = both;
    return rc;
}

void bfs_outline_free(struct bfs_outline *outline)
{
    bfs_selection_free(&outline->selection);
    bfs_buffer_free(&outline->names);
    free(outline->lanes.items);
    free(outline->partitions.items);
    *outline = (struct bfs_outline){ 0 };
}
