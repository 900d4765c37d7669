#include "fs/table/overlay.h"

#include <endian.h>

#define XXH_INLINE_ALL /* keys are short, so the call would cost more than the hash */
#include <xxhash.h>

#include "layout/base/array.h"
#include "layout/base/cursor.h"

enum {
    FIRST_CAPACITY = 16,
    PLACE_BITS = 36,
};

#define PLACE_MASK ((UINT64_C(1) << PLACE_BITS) - 1)

void bfs_overlay_free(struct bfs_overlay *overlay)
{
    bfs_buffer_free(&overlay->entries);
    free(overlay->cells);
    *overlay = (struct bfs_overlay){ 0 };
}

size_t bfs_overlay_size_bytes(const struct bfs_overlay *overlay)
{
    return overlay->entries.size + overlay->capacity * sizeof(*overlay->cells);
}

struct bfs_overlay_entry bfs_overlay_entry_at(struct bfs_slice entries, size_t entry)
{
    struct bfs_cursor cursor = { entries.data + entry, entries.size - entry, false };
    struct bfs_overlay_entry found = { .offset = bfs_cursor_u64(&cursor) };
    found.key = bfs_cursor_take(&cursor, bfs_cursor_u32(&cursor));
    found.end = entries.size - cursor.left;
    return found;
}

static struct bfs_overlay_entry entry_of(const struct bfs_overlay *overlay, uint64_t cell)
{
    return bfs_overlay_entry_at(bfs_buffer_slice(&overlay->entries), (cell & PLACE_MASK) - 1);
}

/* The same bits of the hash choose the cell and are kept in it, so growing reads no key. */
static size_t home_of(uint64_t cell, size_t capacity)
{
    return (cell >> PLACE_BITS) & (capacity - 1);
}

static uint64_t tag_of(struct bfs_slice key)
{
    return XXH3_64bits(key.data, key.size) & ~PLACE_MASK;
}

static uint64_t *probe(const struct bfs_overlay *overlay, struct bfs_slice key, uint64_t *tag)
{
    *tag = tag_of(key);
    for (size_t at = home_of(*tag, overlay->capacity);; at = (at + 1) & (overlay->capacity - 1)) {
        uint64_t cell = overlay->cells[at];
        if (cell == 0 ||
            ((cell & ~PLACE_MASK) == *tag && bfs_slice_equal(entry_of(overlay, cell).key, key)))
            return &overlay->cells[at];
    }
}

static bool grow(struct bfs_overlay *overlay, size_t capacity)
{
    uint64_t *cells = calloc(capacity, sizeof(*cells));
    if (cells == NULL)
        return false;
    for (size_t i = 0; i < overlay->capacity; i++) {
        size_t at = home_of(overlay->cells[i], capacity);
        while (overlay->cells[i] != 0 && cells[at] != 0)
            at = (at + 1) & (capacity - 1);
        cells[at] |= overlay->cells[i];
    }
    free(overlay->cells);
    overlay->cells = cells;
    overlay->capacity = capacity;
    return true;
}

int bfs_overlay_reserve(struct bfs_overlay *overlay, size_t count, size_t size_bytes,
                        struct bfs_err *err)
{
    size_t capacity = BFS_MAX(overlay->capacity, (size_t)FIRST_CAPACITY);
    while (capacity / 4 * 3 < overlay->count + count)
        capacity *= 2;
    if ((capacity > overlay->capacity && !grow(overlay, capacity)) ||
        bfs_buffer_reserve(&overlay->entries, size_bytes) == NULL)
        return bfs_err_memory(err);
    return 0;
}

size_t bfs_overlay_enter(struct bfs_overlay *overlay, struct bfs_slice key)
{
    uint64_t tag;
    uint64_t *cell = probe(overlay, key, &tag);
    if (*cell == 0) {
        *cell = tag | (overlay->entries.size + 1);
        overlay->count++;
        bfs_buffer_put_u64(&overlay->entries, BFS_NO_OFFSET);
        bfs_buffer_put_u32(&overlay->entries, (uint32_t)key.size);
        bfs_buffer_put(&overlay->entries, key.data, key.size);
    }
    return (*cell & PLACE_MASK) - 1;
}

bool bfs_overlay_find(const struct bfs_overlay *overlay, struct bfs_slice key, uint64_t *offset)
{
    uint64_t tag;
    uint64_t cell = overlay->count == 0 ? 0 : *probe(overlay, key, &tag);
    if (cell != 0)
        *offset = entry_of(overlay, cell).offset;
    return cell != 0;
}

void bfs_overlay_set(struct bfs_overlay *overlay, size_t entry, uint64_t offset)
{
    memcpy(overlay->entries.data + entry, &offset, sizeof(offset));
}

/* The first pass has the cells fetched, and the second the entries that they lead to. */
void bfs_overlay_prefetch(const struct bfs_overlay *overlay, struct bfs_slice entries)
{
    for (int pass = 0; overlay->count > 0 && pass < 2; pass++) {
        for (size_t at = 0; at < entries.size;) {
            struct bfs_overlay_entry entry = bfs_overlay_entry_at(entries, at);
            const uint64_t *cell = &overlay->cells[home_of(tag_of(entry.key), overlay->capacity)];
            if (pass == 0)
                __builtin_prefetch(cell);
            else
                __builtin_prefetch(overlay->entries.data + (*cell & PLACE_MASK));
            at = entry.end;
        }
    }
}

/* Comparing keys where they lie misses the cache, so each entry is sorted with the first bytes in
 * which keys differ. */
struct ranked {
    uint64_t head;
    size_t entry;
};

static size_t count_shared_bytes(struct bfs_slice entries)
{
    struct bfs_slice first = bfs_overlay_entry_at(entries, 0).key;
    size_t shared = first.size;
    for (size_t at = 0; at < entries.size;) {
        struct bfs_overlay_entry entry = bfs_overlay_entry_at(entries, at);
        shared = BFS_MIN(shared, entry.key.size);
        while (memcmp(first.data, entry.key.data, shared) != 0)
            shared--;
        at = entry.end;
    }
    return shared;
}

static int compare_ranked(const void *left, const void *right, void *context)
{
    const struct ranked *one = left;
    const struct ranked *other = right;
    const struct bfs_slice *entries = context;
    if (one->head != other->head)
        return BFS_ORDER(one->head, other->head);
    return bfs_slice_compare(bfs_overlay_entry_at(*entries, one->entry).key,
                             bfs_overlay_entry_at(*entries, other->entry).key);
}

static void rank(struct bfs_slice entries, struct ranked *ranked, size_t count)
{
    size_t shared = count == 0 ? 0 : count_shared_bytes(entries);
    for (size_t i = 0, at = 0; i < count; i++) {
        struct bfs_overlay_entry entry = bfs_overlay_entry_at(entries, at);
        uint64_t head = 0;
        memcpy(&head, entry.key.data + shared, BFS_MIN(entry.key.size - shared, sizeof(head)));
        ranked[i] = (struct ranked){ be64toh(head), at };
        at = entry.end;
    }
    qsort_r(ranked, count, sizeof(*ranked), compare_ranked, &entries);
}

int bfs_overlay_sort(const struct bfs_overlay *overlay, size_t **out, struct bfs_err *err)
{
    struct ranked *ranked = calloc(overlay->count + 1, sizeof(*ranked));
    *out = NULL;
    if (ranked == NULL)
        return bfs_err_memory(err);
    rank(bfs_buffer_slice(&overlay->entries), ranked, overlay->count);
    size_t *sorted = *out = calloc(overlay->count + 1, sizeof(**out));
    for (size_t i = 0; sorted != NULL && i < overlay->count; i++)
        sorted[i] = ranked[i].entry;
    free(ranked);
    return sorted == NULL ? bfs_err_memory(err) : 0;
}
