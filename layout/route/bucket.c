#include "layout/route/bucket.h"

#define XXH_INLINE_ALL /* keys are short, so the call would cost more than the hash */
#include <xxhash.h>

#include "layout/text/print.h"

enum {
    KEY_SEPARATOR = 0x1F,
    KEY_NULL = 0x00,
};

int bfs_bucket_hash(const struct bfs_batch *batch, const size_t *columns, size_t column_count,
                    size_t first_row, uint64_t *hashes, struct bfs_err *err)
{
    struct bfs_buffer key = { 0 };
    bfs_buffer_reserve(&key, BFS_SCALAR_TEXT_BYTES);
    for (size_t row = first_row; row < batch->rows && key.data != NULL; row++) {
        key.size = 0;
        for (size_t i = 0; i < column_count; i++) {
            struct bfs_value value = bfs_column_get(&batch->columns[columns[i]], row);
            if (i > 0)
                bfs_buffer_put_u8(&key, KEY_SEPARATOR);
            if (value.null)
                bfs_buffer_put_u8(&key, KEY_NULL);
            else
                bfs_print_value(batch->schema->fields[columns[i]].type, &value, &key);
        }
        hashes[row] = XXH3_64bits(key.data, key.size);
    }
    int rc = bfs_buffer_check(&key, err);
    bfs_buffer_free(&key);
    return rc;
}
