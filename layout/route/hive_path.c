#include "layout/route/hive_path.h"

#include "layout/route/partition.h"
#include "layout/route/percent.h"

void bfs_hive_path_flatten(const char *path, struct bfs_buffer *out)
{
    struct bfs_slice rest = bfs_slice_of(path);
    for (struct bfs_slice folder; bfs_slice_split(&rest, '/', &folder);) {
        if (folder.size == 0 || memchr(folder.data + 1, '=', folder.size - 1) == NULL)
            continue;
        for (size_t i = 0; i < folder.size; i++) {
            if (folder.data[i] == ',' || (i == 0 && folder.data[i] == '.'))
                bfs_percent_put(folder.data[i], out);
            else
                bfs_buffer_put(out, folder.data + i, 1);
        }
        bfs_buffer_put_u8(out, ',');
    }
}

int bfs_hive_path_take(struct bfs_slice *rest, struct bfs_hive_value *value, struct bfs_err *err)
{
    struct bfs_slice text;
    struct bfs_slice key;
    if (!bfs_slice_split(rest, ',', &text) || !bfs_slice_split(&text, '=', &key))
        return 0;
    bfs_buffer_clear(&value->key);
    bfs_buffer_clear(&value->text);
    bfs_percent_decode(key, &value->key);
    bfs_percent_decode(text, &value->text);
    /* The second is DuckDB's word. */
    value->is_null = bfs_slice_equal(text, bfs_slice_of(BFS_NULL_PARTITION)) ||
                     bfs_slice_equal(text, bfs_slice_of("NULL"));
    if (bfs_buffer_terminate(&value->key) == NULL || bfs_buffer_terminate(&value->text) == NULL)
        return bfs_err_memory(err);
    return 1;
}

void bfs_hive_value_free(struct bfs_hive_value *value)
{
    bfs_buffer_free(&value->key);
    bfs_buffer_free(&value->text);
}
