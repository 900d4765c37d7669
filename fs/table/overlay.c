#include "fs/table/overlay.h"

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

static uint64_t *probe(const struct bfs_overlay *overlay, struct bfs_slice key, uint64_t *tag)
{
    *tag = XXH3_64bits(key.data, key.size) & ~PLACE_MASK;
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

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct bfs_slice *entries = context;
    return bfs_slice_compare(bfs_overlay_entry_at(*entries, *(const size_t *)left).key,
                             bfs_overlay_entry_at(*entries, *(const size_t *)right).key);
}

int bfs_overlay_sort(const struct bfs_overlay *overlay, size_t **out, struct bfs_err *err)
{
    struct bfs_slice entries = bfs_buffer_slice(&overlay->entries);
    size_t *sorted = *out = calloc(overlay->count + 1, sizeof(**out));
    if (sorted == NULL)
        return bfs_err_memory(err);
    for (size_t i = 1; i < overlay->count; i++)
        sorted[i] = bfs_overlay_entry_at(entries, sorted[i - 1]).end;
    qsort_r(sorted, overlay->count, sizeof(*sorted), compare_entries, &entries);
    return 0;
}
