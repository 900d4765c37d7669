#include "layout/lake/lake.h"

#include <math.h>

void *bfs_lake_file_allocate(struct bfs_lake_file *file, size_t size_bytes)
{
    void *memory = BFS_RESERVE(&file->owned, 1) ? calloc(1, size_bytes + 1) : NULL;
    if (memory != NULL)
        file->owned.items[file->owned.count++] = memory;
    return memory;
}

char *bfs_lake_file_copy(struct bfs_lake_file *file, struct bfs_slice bytes)
{
    char *copy = bfs_lake_file_allocate(file, bytes.size);
    if (copy != NULL && bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    return copy;
}

bool bfs_lake_file_keep(struct bfs_lake_file *file, struct bfs_type type,
                        const struct bfs_value *value, struct bfs_value *out)
{
    *out = *value;
    if (value->null || bfs_type_storage(type) != BFS_STORAGE_BYTES)
        return true;
    out->bytes.data = bfs_lake_file_copy(file, value->bytes);
    return out->bytes.data != NULL;
}

void bfs_lake_file_free(struct bfs_lake_file *file)
{
    for (size_t i = 0; i < file->owned.count; i++)
        free(file->owned.items[i]);
    free(file->owned.items);
    *file = (struct bfs_lake_file){ 0 };
}

void bfs_lake_files_free(bfs_lake_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        bfs_lake_file_free(&files->items[i]);
    free(files->items);
    *files = (bfs_lake_files){ 0 };
}

const char *bfs_lake_ambiguous_key(double value)
{
    if (isnan(value))
        return "NaN";
    return value == 0 && signbit(value) ? "-0.0" : NULL;
}

int bfs_lake_shape_sort_key(const struct bfs_lake_shape *shape, struct bfs_order *out,
                            struct bfs_err *err)
{
    *out = (struct bfs_order){ .columns = calloc(shape->primary_key.count + 1, sizeof(size_t)) };
    if (out->columns == NULL)
        return bfs_err_memory(err);
    for (size_t i = 0; i < shape->primary_key.count; i++) {
        if (!bfs_order_has(&shape->partition_key, shape->primary_key.columns[i]))
            out->columns[out->count++] = shape->primary_key.columns[i];
    }
    return 0;
}
