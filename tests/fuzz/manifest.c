/* Edits the manifest's records beneath their checksums. Each edit follows a byte that chooses a key
 * or a value. A key that LMDB will not take loses its record. */
#include "index/database.h"
#include "layout/base/array.h"
#include "tests/fuzz/store.h"

typedef BFS_ARRAY(struct bfs_buffer) part_list;

static int copy_record(void *context, struct bfs_slice key, struct bfs_slice value,
                       struct bfs_err *err)
{
    part_list *parts = context;
    struct bfs_buffer copies[2] = { 0 };
    bfs_buffer_put(&copies[0], key.data, key.size);
    bfs_buffer_put(&copies[1], value.data, value.size);
    return BFS_PUSH(parts, copies[0]) && BFS_PUSH(parts, copies[1]) ? 0 : bfs_err_memory(err);
}

static void edit_records(struct bfs_transaction *transaction, struct bfs_cursor *input)
{
    part_list parts = { 0 };
    struct bfs_err err = { "" };
    int rc = bfs_database_walk(transaction, bfs_slice_of("A"), 0, copy_record, &parts, &err);
    for (size_t i = 0; rc == 0 && i < parts.count; i += 2)
        rc = bfs_database_remove(transaction, NULL, bfs_buffer_slice(&parts.items[i]), &err);
    fuzz_require(rc == 0, err.text);
    while (input->left > 0 && !input->failed && parts.count > 0) {
        struct bfs_buffer *part = &parts.items[bfs_cursor_u8(input) % parts.count];
        fuzz_edit(input, part);
    }
    for (size_t i = 0; i < parts.count; i += 2)
        bfs_database_put(transaction, bfs_buffer_slice(&parts.items[i]),
                         bfs_buffer_slice(&parts.items[i + 1]), &err);
    for (size_t i = 0; i < parts.count; i++)
        bfs_buffer_free(&parts.items[i]);
    free(parts.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    struct bfs_cursor input = bfs_cursor_over((struct bfs_slice){ (const char *)data, size_bytes });
    struct bfs_database *database;
    struct bfs_transaction *transaction = NULL;
    struct bfs_err err = { "" };
    fuzz_require(bfs_database_open(fuzz_store_reset()->manifest_path, &database, &err) == 0 &&
                     bfs_database_begin(database, true, &transaction, &err) == 0,
                 err.text);
    edit_records(transaction, &input);
    fuzz_require(bfs_database_commit(transaction, &err) == 0, err.text);
    bfs_database_close(database);
    fuzz_store_judge();
    return 0;
}
