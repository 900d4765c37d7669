#include "index/keys.h"

#include <endian.h>
#include <xxhash.h>

#include "layout/base/array.h"
#include "layout/base/buffer.h"
#include "layout/base/cursor.h"

enum {
    PREFIX_BYTES = 1 + sizeof(uint64_t),
    KEPT_BYTES = 480,
};

struct stored_key {
    char bytes[PREFIX_BYTES + KEPT_BYTES + sizeof(XXH128_canonical_t)];
    size_t size;
    struct bfs_slice rest;
};

static struct bfs_slice spell(uint64_t table, struct bfs_slice key, struct stored_key *out)
{
    size_t kept = BFS_MIN(key.size, (size_t)KEPT_BYTES);
    out->bytes[0] = 'K';
    memcpy(out->bytes + 1, &(uint64_t){ htobe64(table) }, sizeof(table));
    memcpy(out->bytes + PREFIX_BYTES, key.data, kept);
    out->size = PREFIX_BYTES + kept;
    out->rest = (struct bfs_slice){ key.data + kept, key.size - kept };
    if (out->rest.size > 0) {
        XXH128_canonicalFromHash((XXH128_canonical_t *)(out->bytes + out->size),
                                 XXH3_128bits(key.data, key.size));
        out->size += sizeof(XXH128_canonical_t);
    }
    return (struct bfs_slice){ out->bytes, out->size };
}

int bfs_keys_get(struct bfs_transaction *transaction, uint64_t table, struct bfs_slice key,
                 uint64_t *offset, struct bfs_err *err)
{
    struct stored_key stored;
    struct bfs_slice value;
    *offset = BFS_NO_OFFSET;
    int rc = bfs_database_get(transaction, spell(table, key, &stored), &value, err);
    if (rc <= 0)
        return rc;
    struct bfs_cursor cursor = bfs_cursor_over(value);
    *offset = bfs_cursor_varint(&cursor);
    if (!bfs_slice_equal(bfs_cursor_take(&cursor, cursor.left), stored.rest))
        return bfs_err_set(err, -EINVAL,
                           "this long key has the same hash as another in the table; change it");
    return 0;
}

int bfs_keys_put(struct bfs_transaction *transaction, uint64_t table, struct bfs_slice key,
                 uint64_t offset, struct bfs_err *err)
{
    return bfs_keys_put_near(transaction, NULL, table, key, offset, err);
}

int bfs_keys_put_near(struct bfs_transaction *transaction, struct bfs_finger *finger,
                      uint64_t table, struct bfs_slice key, uint64_t offset, struct bfs_err *err)
{
    struct stored_key stored;
    struct bfs_slice spelt = spell(table, key, &stored);
    if (offset == BFS_NO_OFFSET)
        return bfs_database_remove(transaction, finger, spelt, err);
    struct bfs_buffer value = { 0 };
    bfs_buffer_put_varint(&value, offset);
    bfs_buffer_put(&value, stored.rest.data, stored.rest.size);
    int rc = bfs_buffer_check(&value, err);
    if (rc == 0)
        rc = bfs_database_put_near(transaction, finger, spelt, bfs_buffer_slice(&value), err);
    bfs_buffer_free(&value);
    return rc;
}

static int count_key(void *context, struct bfs_slice key, struct bfs_slice value,
                     struct bfs_err *err)
{
    (void)key;
    (void)value;
    (void)err;
    ++*(uint64_t *)context;
    return 0;
}

int bfs_keys_count(struct bfs_transaction *transaction, uint64_t table, uint64_t *count,
                   struct bfs_err *err)
{
    struct stored_key stored;
    *count = 0;
    return bfs_database_walk(transaction, spell(table, bfs_slice_of(""), &stored), PREFIX_BYTES,
                             count_key, count, err);
}
