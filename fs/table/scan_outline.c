#include "fs/table/scan_outline.h"

#include "fs/table/state.h"
#include "fs/table/window.h"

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

void bfs_outline_free(struct bfs_outline *outline)
{
    bfs_selection_free(&outline->selection);
    bfs_buffer_free(&outline->names);
    free(outline->lanes.items);
    free(outline->partitions.items);
    *outline = (struct bfs_outline){ 0 };
}
