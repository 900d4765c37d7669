#include "layout/row/row_set.h"

#include <roaring/roaring.h>
#include <stdatomic.h>

struct bfs_row_set {
    atomic_uint references;
    size_t count;
    roaring_bitmap_t *bitmap;
};

struct bfs_row_set *bfs_row_set_retain(struct bfs_row_set *set)
{
    if (set != NULL)
        set->references++;
    return set;
}

void bfs_row_set_release(struct bfs_row_set *set)
{
    if (set == NULL || --set->references > 0)
        return;
    roaring_bitmap_free(set->bitmap);
    free(set);
}

/* Takes over the bitmap, which is NULL if memory ran out. */
static int wrap(roaring_bitmap_t *bitmap, struct bfs_row_set **out, struct bfs_err *err)
{
    *out = NULL;
    if (bitmap == NULL)
        return bfs_err_memory(err);
    size_t count = roaring_bitmap_get_cardinality(bitmap);
    if (count == 0 || (*out = malloc(sizeof(**out))) == NULL) {
        roaring_bitmap_free(bitmap);
        return count == 0 ? 0 : bfs_err_memory(err);
    }
    **out = (struct bfs_row_set){ 1, count, bitmap };
    return 0;
}

static roaring_bitmap_t *copy(const struct bfs_row_set *set)
{
    return set == NULL ? roaring_bitmap_create() : roaring_bitmap_copy(set->bitmap);
}

int bfs_row_set_with(const struct bfs_row_set *set, const uint32_t *rows, size_t count,
                     struct bfs_row_set **out, struct bfs_err *err)
{
    roaring_bitmap_t *bitmap = copy(set);
    if (bitmap != NULL)
        roaring_bitmap_add_many(bitmap, count, rows);
    return wrap(bitmap, out, err);
}

int bfs_row_set_without(const struct bfs_row_set *set, const uint32_t *rows, size_t count,
                        struct bfs_row_set **out, struct bfs_err *err)
{
    roaring_bitmap_t *bitmap = copy(set);
    for (size_t i = 0; bitmap != NULL && i < count; i++)
        roaring_bitmap_remove(bitmap, rows[i]);
    return wrap(bitmap, out, err);
}

size_t bfs_row_set_count(const struct bfs_row_set *set)
{
    return set == NULL ? 0 : set->count;
}

bool bfs_row_set_has(const struct bfs_row_set *set, uint32_t row)
{
    return set != NULL && roaring_bitmap_contains(set->bitmap, row);
}

bool bfs_row_set_has_between(const struct bfs_row_set *set, uint32_t first, uint32_t last)
{
    return set != NULL &&
           (roaring_bitmap_contains(set->bitmap, first) ||
            roaring_bitmap_rank(set->bitmap, last) > roaring_bitmap_rank(set->bitmap, first));
}

void bfs_row_set_list(const struct bfs_row_set *set, uint32_t *rows)
{
    if (set != NULL)
        roaring_bitmap_to_uint32_array(set->bitmap, rows);
}

void bfs_row_set_encode(const struct bfs_row_set *set, struct bfs_buffer *out)
{
    char *room = bfs_buffer_reserve(out, roaring_bitmap_portable_size_in_bytes(set->bitmap));
    if (room != NULL)
        out->size += roaring_bitmap_portable_serialize(set->bitmap, room);
}

int bfs_row_set_decode(struct bfs_slice bytes, struct bfs_row_set **out, struct bfs_err *err)
{
    *out = NULL;
    if (bytes.size == 0 ||
        roaring_bitmap_portable_deserialize_size(bytes.data, bytes.size) != bytes.size)
        return bfs_err_set(err, -EIO, "a stored set of rows is damaged; restore a backup");
    return wrap(roaring_bitmap_portable_deserialize_safe(bytes.data, bytes.size), out, err);
}
