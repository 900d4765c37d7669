#include "fs/table/keys/key_changes.h"

#include "fs/table/write/delivery.h"
#include "layout/base/radix.h"

void bfs_key_changes_free(struct bfs_key_changes *changes)
{
    bfs_deaths_list_free(&changes->deaths);
    bfs_overlay_free(&changes->keys);
    bfs_deletion_free(&changes->deletion);
}

void bfs_key_changes_encode(const struct bfs_key_changes *changes, struct bfs_buffer *head)
{
    bfs_buffer_put_varint(head, changes->deaths.count);
    for (size_t i = 0; i < changes->deaths.count; i++) {
        const struct bfs_deaths *deaths = &changes->deaths.items[i];
        bfs_buffer_put_varint(head, deaths->key.partition);
        bfs_buffer_put_varint(head, deaths->key.bucket);
        bfs_buffer_put_sized(head, bfs_buffer_slice(&deaths->encoded));
    }
    bfs_buffer_put(head, changes->keys.entries.data, changes->keys.entries.size);
}

int bfs_key_changes_decode(struct bfs_slice encoded, struct bfs_key_changes *out,
                           struct bfs_err *err)
{
    struct bfs_cursor cursor = bfs_cursor_over(encoded);
    size_t count = bfs_cursor_count(&cursor);
    if (!BFS_RESERVE(&out->deaths, count))
        return bfs_err_memory(err);
    for (size_t i = 0; i < count; i++) {
        struct bfs_deaths *deaths = &out->deaths.items[out->deaths.count++];
        *deaths = (struct bfs_deaths){ .key.partition = bfs_cursor_varint(&cursor) };
        deaths->key.bucket = bfs_cursor_varint(&cursor);
        struct bfs_slice text = bfs_cursor_sized(&cursor);
        bfs_buffer_put(&deaths->encoded, text.data, text.size);
    }
    if (cursor.failed)
        return bfs_err_set(err, -EIO, "its keys have no shape that this bucketfs knows");
    bfs_buffer_put(&out->keys.entries, cursor.data, cursor.left);
    return bfs_buffer_check(&out->keys.entries, err);
}

typedef BFS_ARRAY(struct bfs_radix_item) offset_list; /* each rank is an offset */

static int list_offsets(const struct bfs_deaths *deaths, offset_list *out, struct bfs_err *err)
{
    struct bfs_cursor cursor = bfs_cursor_over(bfs_buffer_slice(&deaths->encoded));
    out->count = 0;
    for (struct bfs_death death = { 0 }; bfs_deaths_next(&cursor, &death);) {
        if (!BFS_PUSH(out, (struct bfs_radix_item){ .rank = death.offset }))
            return bfs_err_memory(err);
    }
    if (!bfs_radix_sort(out->items, out->count))
        return bfs_err_memory(err);
    return bfs_buffer_check(&deaths->encoded, err);
}

static bool is_in_bucket(const struct bfs_delivery *delivery, size_t run_index,
                         const struct bfs_record_key *key)
{
    const struct bfs_delivery_run *run = &delivery->runs.items[run_index];
    return delivery->partitions.items[run->partition].id == key->partition &&
           run->bucket_number == key->bucket;
}

/* Going down through the offsets: first the delivery's own runs, then the lane's pieces. A piece
 * that the delivery extends is in both, and meets its offsets together. */
static int find_pieces(struct bfs_key_changes *changes, const struct bfs_delivery *delivery,
                       const struct bfs_table *table, const struct bfs_record_key *key,
                       const offset_list *offsets, struct bfs_err *err)
{
    const struct bfs_partition *partition = bfs_contents_find_id(&table->contents, key->partition);
    const struct bfs_lane *lane =
        partition == NULL ? NULL : bfs_partition_find_lane(partition, (uint32_t)key->bucket, 0);
    struct bfs_piece *piece = lane == NULL ? NULL : lane->last;
    size_t run = delivery->runs.count;
    int rc = 0;
    for (size_t i = offsets->count; rc == 0 && i-- > 0;) {
        uint64_t offset = offsets->items[i].rank;
        while (run > 0 && (!is_in_bucket(delivery, run - 1, key) ||
                           delivery->runs.items[run - 1].first_offset > offset))
            run--;
        while (piece != NULL && piece->record.first_offset > offset)
            piece = piece->previous;
        struct bfs_piece *holder = run > 0 ? delivery->runs.items[run - 1].piece : piece;
        /* Replay can meet rows of a partition that has since been dropped. */
        if (holder != NULL)
            rc = bfs_deletion_add(&changes->deletion, holder, offset, err);
    }
    return rc;
}

int bfs_key_changes_prepare(struct bfs_key_changes *changes, struct bfs_table *table,
                            const struct bfs_delivery *delivery, struct bfs_err *err)
{
    offset_list offsets = { 0 };
    int rc = 0;
    bfs_deletion_free(&changes->deletion);
    for (size_t i = 0; rc == 0 && i < changes->deaths.count; i++) {
        struct bfs_deaths *deaths = &changes->deaths.items[i];
        deaths->key.seq = delivery->seq;
        deaths->time_us = delivery->time_us;
        rc = list_offsets(deaths, &offsets, err);
        if (rc == 0)
            rc = find_pieces(changes, delivery, table, &deaths->key, &offsets, err);
    }
    free(offsets.items);
    return rc < 0 ? rc : bfs_deletion_prepare(&changes->deletion, err);
}

int bfs_key_changes_prepare_logged(struct bfs_key_changes *changes, struct bfs_table *table,
                                   const struct bfs_delivery *delivery, struct bfs_err *err)
{
    int rc = bfs_key_changes_prepare(changes, table, delivery, err);
    if (rc < 0)
        return rc;
    if (!BFS_RESERVE(&table->logged_deaths, changes->deaths.count))
        return bfs_err_memory(err);
    return bfs_key_index_reserve(&table->keys, bfs_buffer_slice(&changes->keys.entries), err);
}

void bfs_key_changes_apply(struct bfs_key_changes *changes, struct bfs_table *table, uint64_t seq)
{
    int64_t gained_bytes =
        bfs_key_index_add(&table->keys, bfs_buffer_slice(&changes->keys.entries));
    bfs_deletion_apply(&changes->deletion, table, seq);
    for (size_t i = 0; i < changes->deaths.count; i++) {
        const struct bfs_deaths *deaths = &changes->deaths.items[i];
        gained_bytes += (int64_t)(sizeof(*deaths) + deaths->encoded.capacity);
        table->logged_deaths.items[table->logged_deaths.count++] = *deaths;
    }
    changes->deaths.count = 0;
    bfs_table_charge(table, gained_bytes);
}

void bfs_key_changes_put(const struct bfs_key_changes *changes, struct bfs_commit *commit)
{
    struct bfs_slice entries = bfs_buffer_slice(&changes->keys.entries);
    size_t *sorted = NULL;
    for (size_t i = 0; i < changes->deaths.count; i++)
        bfs_deaths_put(&changes->deaths.items[i], commit);
    for (size_t i = 0; i < changes->deletion.parts.count; i++)
        bfs_deletion_put_part(&changes->deletion.parts.items[i], commit);
    if (commit->rc == 0)
        commit->rc = bfs_overlay_sort(&changes->keys, &sorted, commit->err);
    for (size_t i = 0; sorted != NULL && commit->rc == 0 && i < changes->keys.count; i++) {
        struct bfs_overlay_entry entry = bfs_overlay_entry_at(entries, sorted[i]);
        commit->rc = bfs_keys_put(commit->transaction, commit->table->id, entry.key, entry.offset,
                                  commit->err);
    }
    free(sorted);
}

static size_t count_logged(const struct bfs_table *table, uint64_t seq)
{
    return BFS_LOWER_BOUND(table->logged_deaths.count,
                           table->logged_deaths.items[at].key.seq <= seq);
}

static struct bfs_lane *lane_of(const struct bfs_table *table, const struct bfs_deaths *deaths)
{
    const struct bfs_partition *partition =
        bfs_contents_find_id(&table->contents, deaths->key.partition);
    return partition == NULL ? NULL
                             : bfs_partition_find_lane(partition, (uint32_t)deaths->key.bucket, 0);
}

/* Pieces in memory are the flush's own to put. Later deaths may come along: replay repeats them. */
static void put_lane(struct bfs_commit *commit, const struct bfs_lane *lane,
                     struct bfs_record_key key)
{
    bfs_commit_put(commit, BFS_RECORD_LANE, key, &(struct bfs_lane_record){ lane->generation });
    for (const struct bfs_piece *piece = lane->first; piece != NULL; piece = piece->next) {
        if (piece->file != NULL && piece->died_seq > commit->table->counters.flushed_seq)
            bfs_commit_put_dead(commit, piece->key, piece->dead);
    }
}

void bfs_key_changes_put_logged(struct bfs_commit *commit, uint64_t seq)
{
    const struct bfs_table *table = commit->table;
    struct bfs_map seen = { 0 };
    size_t count = count_logged(table, seq);
    for (size_t i = 0; i < count && commit->rc == 0; i++) {
        const struct bfs_deaths *deaths = &table->logged_deaths.items[i];
        struct bfs_lane *lane = lane_of(table, deaths);
        struct bfs_slice place = { (const char *)&deaths->key.partition, 2 * sizeof(uint64_t) };
        if (lane == NULL)
            continue;
        bfs_deaths_put(deaths, commit);
        if (bfs_map_get(&seen, place) == NULL)
            put_lane(commit, lane, deaths->key);
        bfs_map_put(&seen, place, lane); /* if that fails, the lane is only put again */
    }
    bfs_map_free(&seen);
}

void bfs_key_changes_forget_logged(struct bfs_table *table, uint64_t seq)
{
    bfs_deaths_list *logged = &table->logged_deaths;
    size_t count = count_logged(table, seq);
    if (count == logged->count) {
        bfs_deaths_list_free(logged);
        return;
    }
    for (size_t i = 0; i < count; i++)
        bfs_buffer_free(&logged->items[i].encoded);
    logged->count -= count;
    memmove(logged->items, logged->items + count, logged->count * sizeof(*logged->items));
}
