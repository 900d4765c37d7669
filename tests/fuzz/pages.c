/* Edits the bytes of the manifest's file. LMDB must be able to read and change one that passes the
 * check, and a rescue must get through any. */
#include <fcntl.h>

#include "index/pages.h"
#include "layout/base/io.h"
#include "tests/fuzz/store.h"

static int pass_over(void *context, struct bfs_slice one, struct bfs_slice other,
                     struct bfs_err *err)
{
    (void)context;
    (void)one;
    (void)other;
    (void)err;
    return 0;
}

static void use_with_lmdb(const char *path)
{
    static const char filling[3000];
    struct bfs_database *database;
    struct bfs_err err = { "" };
    int rc = bfs_database_open(path, &database, &err);
    for (const char *family = "KMS"; rc == 0 && *family != '\0'; family++) {
        struct bfs_transaction *transaction;
        struct bfs_slice key = { family, 1 };
        rc = bfs_database_begin(database, true, &transaction, &err);
        if (rc == 0)
            rc = bfs_database_walk(transaction, bfs_slice_of("A"), 0, pass_over, NULL, &err);
        if (rc == 0)
            rc = bfs_database_delete(transaction, key, &err);
        if (rc == 0)
            rc = bfs_database_put(transaction, key, (struct bfs_slice){ filling, sizeof(filling) },
                                  &err);
        if (rc == 0)
            rc = bfs_database_commit(transaction, &err);
    }
    fuzz_require(rc == 0, err.text);
    bfs_database_close(database);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    const struct fuzz_store *store = fuzz_store_reset();
    struct bfs_cursor input = bfs_cursor_over((struct bfs_slice){ (const char *)data, size_bytes });
    struct bfs_buffer file = { 0 };
    fuzz_read_file(store->folder, "manifest", &file);
    while (input.left > 0 && !input.failed)
        fuzz_edit(&input, &file);
    fuzz_write_file(store->folder, "manifest", bfs_buffer_slice(&file));
    bfs_buffer_free(&file);

    struct bfs_err err = { "" };
    struct bfs_rescue rescue = { size_bytes % 2, pass_over, pass_over, NULL, false };
    int fd = bfs_io_open(store->folder, "manifest", O_RDONLY);
    if (bfs_pages_check(fd, 0, &err) == 0) {
        use_with_lmdb(store->manifest_path);
        fuzz_require(bfs_pages_check(fd, 0, &err) == 0, "a sound file stays sound");
    } else {
        fuzz_check_sentence(&err);
        fuzz_require(bfs_pages_rescue(fd, &rescue, &err) == 0, err.text);
    }
    bfs_io_close(fd);
    return 0;
}
