#include "fs/table/keys/key_index.h"

#include <endian.h>

#include "fs/table/commit.h"
#include "fs/table/upkeep/flusher.h"

/* LMDB keeps a transaction's changed pages in memory, and each key may be on a page of its own. */
enum {
    FEWEST_PART_KEYS = 4096,
    PART_BYTES = 16 << 20,
    PREFETCHED_KEYS = 16,
};

void bfs_key_index_forget_frozen(struct bfs_key_index *index)
{
    pthread_mutex_lock(&index->lock);
    for (size_t i = 0; i < index->frozen.count; i++)
        bfs_overlay_free(&index->frozen.items[i]);
    free(index->frozen.items);
    memset(&index->frozen, 0, sizeof(index->frozen));
    pthread_mutex_unlock(&index->lock);
}

/* With the index's lock held. Returns the store's total. */
static int64_t charge_cache(struct bfs_table *table, int64_t size_bytes)
{
    int64_t gained_bytes = size_bytes - table->keys.cache_bytes;
    table->keys.cache_bytes = size_bytes;
    table->store->cached_key_bytes += gained_bytes;
    return table->store->cached_key_bytes;
}

void bfs_key_index_drop_cache(struct bfs_table *table)
{
    pthread_mutex_lock(&table->keys.lock);
    bfs_overlay_free(&table->keys.cache);
    if (table->keys.cache_bytes != 0)
        charge_cache(table, 0);
    pthread_mutex_unlock(&table->keys.lock);
}

void bfs_key_index_clear(struct bfs_table *table)
{
    struct bfs_key_index *index = &table->keys;
    bfs_key_index_drop_cache(table);
    bfs_key_index_forget_frozen(index);
    pthread_mutex_lock(&index->lock);
    bfs_overlay_free(&index->active);
    pthread_mutex_unlock(&index->lock);
}

void bfs_key_encode(const struct bfs_definition *definition, uint64_t partition_id,
                    const struct bfs_batch *batch, size_t row, struct bfs_buffer *out)
{
    out->size = 0;
    bfs_buffer_put_u64(out, htobe64(partition_id));
    for (size_t i = 0; i < definition->primary_key.count; i++) {
        const struct bfs_column *column = &batch->columns[definition->primary_key.columns[i]];
        bool is_last = i + 1 == definition->primary_key.count;
        if (column->storage == BFS_STORAGE_DECIMAL) {
            bfs_buffer_put(out, &column->decimals[row], sizeof(bfs_int128));
        } else if (column->storage != BFS_STORAGE_BYTES) {
            uint64_t bits;
            memcpy(&bits, &column->integers[row], sizeof(bits));
            bfs_buffer_put_u64(out, htobe64(bits ^ UINT64_C(1) << 63));
        } else if (is_last) {
            struct bfs_slice bytes = bfs_column_bytes(column, row);
            bfs_buffer_put(out, bytes.data, bytes.size);
        } else {
            bfs_buffer_put_sized(out, bfs_column_bytes(column, row));
        }
    }
}

static bool find_in_memory(const struct bfs_key_index *index, struct bfs_slice key,
                           uint64_t *offset)
{
    bool found = bfs_overlay_find(&index->active, key, offset);
    for (size_t i = index->frozen.count; !found && i-- > 0;)
        found = bfs_overlay_find(&index->frozen.items[i], key, offset);
    return found || bfs_overlay_find(&index->cache, key, offset);
}

static int look_up_block(struct bfs_table *table, struct bfs_transaction *transaction,
                         struct bfs_overlay *keys, struct bfs_slice block, struct bfs_err *err)
{
    bfs_overlay_prefetch(&table->keys.active, block);
    for (size_t i = 0; i < table->keys.frozen.count; i++)
        bfs_overlay_prefetch(&table->keys.frozen.items[i], block);
    bfs_overlay_prefetch(&table->keys.cache, block);
    size_t first_entry = (size_t)(block.data - keys->entries.data);
    int rc = 0;
    for (size_t at = 0; rc == 0 && at < block.size;) {
        struct bfs_overlay_entry entry = bfs_overlay_entry_at(block, at);
        if (!find_in_memory(&table->keys, entry.key, &entry.offset))
            rc = bfs_keys_get(transaction, table->id, entry.key, &entry.offset, err);
        bfs_overlay_set(keys, first_entry + at, entry.offset);
        at = entry.end;
    }
    return rc;
}

int bfs_key_index_look_up(struct bfs_table *table, struct bfs_overlay *keys, size_t first_entry,
                          struct bfs_err *err)
{
    struct bfs_transaction *transaction = NULL;
    struct bfs_slice wanted = { keys->entries.data + first_entry,
                                keys->entries.size - first_entry };
    pthread_mutex_lock(&table->keys.lock);
    int rc = bfs_database_begin(table->store->manifest, false, &transaction, err);
    while (rc == 0 && wanted.size > 0)
        rc = look_up_block(table, transaction, keys, bfs_overlay_next_block(&wanted), err);
    if (transaction != NULL)
        bfs_database_abort(transaction);
    pthread_mutex_unlock(&table->keys.lock);
    return rc;
}

int bfs_key_index_reserve(struct bfs_key_index *index, struct bfs_slice entries,
                          struct bfs_err *err)
{
    size_t count = 0;
    for (size_t at = 0; at < entries.size; at = bfs_overlay_entry_at(entries, at).end)
        count++;
    pthread_mutex_lock(&index->lock);
    int rc = bfs_overlay_reserve(&index->active, count, entries.size, err);
    pthread_mutex_unlock(&index->lock);
    return rc;
}

int64_t bfs_key_index_add(struct bfs_key_index *index, struct bfs_slice entries)
{
    /* A cell, the spare cells beside it, and its place while a flush sorts. */
    const size_t overhead_bytes = 4 * sizeof(uint64_t);
    struct bfs_overlay *active = &index->active;
    pthread_mutex_lock(&index->lock);
    size_t before_bytes = active->entries.size + active->count * overhead_bytes;
    bfs_overlay_add(active, entries);
    size_t after_bytes = active->entries.size + active->count * overhead_bytes;
    pthread_mutex_unlock(&index->lock);
    return (int64_t)(after_bytes - before_bytes);
}

int bfs_key_index_freeze(struct bfs_key_index *index, struct bfs_err *err)
{
    if (index->active.count == 0)
        return 0;
    pthread_mutex_lock(&index->lock);
    bool pushed = BFS_PUSH(&index->frozen, index->active);
    if (pushed)
        index->active = (struct bfs_overlay){ 0 };
    pthread_mutex_unlock(&index->lock);
    return pushed ? 0 : bfs_err_memory(err);
}

/* One overlay on its way to the manifest. */
struct storing {
    struct bfs_table *table;
    const struct bfs_overlay *overlay;
    size_t *sorted;
    size_t next;
    size_t end; /* of the part */
};

static struct bfs_overlay_entry sorted_entry(const struct storing *storing, size_t index)
{
    if (index + PREFETCHED_KEYS < storing->overlay->count)
        bfs_overlay_prefetch_entry(storing->overlay, storing->sorted[index + PREFETCHED_KEYS]);
    return bfs_overlay_entry_at(bfs_buffer_slice(&storing->overlay->entries),
                                storing->sorted[index]);
}

static int put_part(void *context, struct bfs_transaction *transaction, struct bfs_err *err)
{
    struct storing *storing = context;
    struct bfs_finger *finger;
    int rc = bfs_database_open_finger(transaction, &finger, err);
    for (size_t i = storing->next; rc == 0 && i < storing->end; i++) {
        struct bfs_overlay_entry entry = sorted_entry(storing, i);
        rc = bfs_keys_put_near(transaction, finger, storing->table->id, entry.key, entry.offset,
                               err);
    }
    bfs_database_close_finger(finger);
    return rc;
}

/* Keys of partitions that were dropped are left out. None is dropped during a flush. */
static size_t leave_out_dropped(struct storing *storing)
{
    size_t kept = 0;
    pthread_mutex_lock(&storing->table->lock);
    for (size_t i = 0; i < storing->overlay->count; i++) {
        struct bfs_cursor key = bfs_cursor_over(sorted_entry(storing, i).key);
        if (bfs_contents_find_id(&storing->table->contents, be64toh(bfs_cursor_u64(&key))) != NULL)
            storing->sorted[kept++] = storing->sorted[i];
    }
    pthread_mutex_unlock(&storing->table->lock);
    return kept;
}

static int store_overlay(struct bfs_table *table, const struct bfs_overlay *overlay,
                         struct bfs_err *err)
{
    struct storing storing = { .table = table, .overlay = overlay };
    int rc = bfs_overlay_sort(overlay, &storing.sorted, err);
    size_t count = rc < 0 ? 0 : leave_out_dropped(&storing);
    size_t stored_bytes = bfs_database_size_bytes(table->store->manifest);
    size_t part_keys = BFS_MAX(count / (stored_bytes / PART_BYTES + 1), (size_t)FEWEST_PART_KEYS);
    for (; rc == 0 && storing.next < count; storing.next = storing.end) {
        storing.end = BFS_MIN(count, storing.next + part_keys);
        rc = bfs_commit_apart(table->store, put_part, &storing, err);
    }
    free(storing.sorted);
    return rc;
}

/* False if the store's caches are then over their budget. */
static bool add_to_cache(struct bfs_table *table, struct bfs_slice entries)
{
    struct bfs_overlay *cache = &table->keys.cache;
    struct bfs_err ignored;
    pthread_mutex_lock(&table->keys.lock);
    bool fits = bfs_overlay_reserve(cache, BFS_OVERLAY_BLOCK_ENTRIES, entries.size, &ignored) == 0;
    if (fits)
        bfs_overlay_add(cache, entries);
    int64_t total_bytes = charge_cache(table, (int64_t)bfs_overlay_size_bytes(cache));
    pthread_mutex_unlock(&table->keys.lock);
    return fits && total_bytes <= bfs_budget_cached_key_bytes(&table->store->options);
}

/* The overlay hides the cache until all of it is there. A cache that is full starts afresh. */
static void cache_overlay(struct bfs_table *table, const struct bfs_overlay *overlay)
{
    struct bfs_slice entries = bfs_buffer_slice(&overlay->entries);
    while (entries.size > 0) {
        if (!add_to_cache(table, bfs_overlay_next_block(&entries)))
            bfs_key_index_drop_cache(table);
    }
}

int bfs_key_index_store_frozen(struct bfs_table *table, struct bfs_err *err)
{
    int rc = 0;
    bool caches = bfs_flusher_is_under_pressure(table->store);
    if (!caches)
        bfs_key_index_drop_cache(table);
    for (size_t i = 0; rc == 0 && i < table->keys.frozen.count; i++) {
        rc = store_overlay(table, &table->keys.frozen.items[i], err);
        if (rc == 0 && caches)
            cache_overlay(table, &table->keys.frozen.items[i]);
    }
    return rc;
}
