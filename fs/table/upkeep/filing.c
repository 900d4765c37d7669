#include "fs/table/upkeep/filing.h"

#include <fcntl.h>

#include "fs/table/state.h"
#include "layout/base/io.h"

int bfs_filing_init_scratch(struct bfs_filing *filing, struct bfs_table *table,
                            struct bfs_schema *schema, struct bfs_err *err)
{
    *filing = (struct bfs_filing){ .reader.table = table, .fd = -1 };
    return bfs_batch_init(&filing->batch, schema, err);
}

int bfs_filing_init(struct bfs_filing *filing, struct bfs_table *table,
                    const struct bfs_definition *definition, struct bfs_err *err)
{
    int rc = bfs_filing_init_scratch(filing, table, definition->stored, err);
    filing->definition = definition;
    return rc;
}

static void close_file(struct bfs_filing *filing)
{
    bfs_parquet_writer_free(filing->writer);
    bfs_io_close(filing->fd);
    filing->writer = NULL;
    filing->fd = -1;
}

void bfs_filing_free(struct bfs_filing *filing)
{
    close_file(filing);
    for (size_t i = 0; i < filing->files.count; i++)
        bfs_data_file_release(filing->files.items[i]);
    free(filing->files.items);
    free(filing->filed.items);
    bfs_batch_free(&filing->batch);
    bfs_piece_reader_free(&filing->reader);
}

static struct bfs_data_file *last_file(const struct bfs_filing *filing)
{
    return filing->files.items[filing->files.count - 1];
}

static int start_file(struct bfs_filing *filing, struct bfs_err *err)
{
    struct bfs_store *store = filing->reader.table->store;
    int rc = bfs_store_check_writable(store, err);
    if (rc < 0)
        return rc;
    struct bfs_data_file *file = bfs_data_file_create(store, store->next_file_id++);
    if (file == NULL || !BFS_PUSH(&filing->files, file)) {
        bfs_data_file_release(file);
        return bfs_err_memory(err);
    }
    struct bfs_data_file_name name = bfs_data_file_name(file->id);
    filing->fd = bfs_io_open(store->data_folder, name.text, O_WRONLY | O_CREAT | O_EXCL);
    if (filing->fd < 0)
        return bfs_err_system(err, filing->fd, "cannot create data/%s", name.text);
    rc = bfs_parquet_writer_create(filing->fd, filing->batch.schema, &filing->writer, err);
    if (rc == 0 && filing->definition != NULL)
        bfs_parquet_writer_add_filters(filing->writer, &filing->definition->config.bloom_columns,
                                       filing->definition->config.bloom_fpp);
    return rc;
}

static int sync_or_give_up(const struct bfs_filing *filing, int fd, const char *name,
                           struct bfs_err *err)
{
    int rc = filing->definition == NULL ? 0 : bfs_io_sync(fd);
    if (rc == 0)
        return 0;
    bfs_err_format(err, "data/%s could not be synced (%s)", name, strerror(-rc));
    return bfs_store_turn_read_only(filing->reader.table->store, err);
}

static int finish_file(struct bfs_filing *filing, struct bfs_err *err)
{
    struct bfs_data_file *file = last_file(filing);
    struct bfs_data_file_name name = bfs_data_file_name(file->id);
    int rc = bfs_parquet_writer_finish(filing->writer, &file->size_bytes, err);
    file->hash = bfs_parquet_writer_file_hash(filing->writer);
    if (rc < 0)
        bfs_err_wrap(err, "data/%s", name.text);
    else
        rc = sync_or_give_up(filing, filing->fd, name.text, err);
    close_file(filing);
    return rc;
}

int bfs_filing_write(struct bfs_filing *filing, struct bfs_err *err)
{
    int rc = filing->writer == NULL ? start_file(filing, err) : 0;
    if (rc < 0)
        return rc;
    struct bfs_filed filed = { .file = last_file(filing), .rows = filing->batch.rows };
    rc = bfs_parquet_writer_add(filing->writer, &filing->batch, &filed.extent, err);
    filing->batch.rows = 0;
    if (rc < 0) {
        bfs_err_wrap(err, "data/%s", bfs_data_file_name(filed.file->id).text);
        return rc;
    }
    filed.hash = bfs_parquet_writer_group_hash(filing->writer);
    if (!BFS_PUSH(&filing->filed, filed))
        return bfs_err_memory(err);
    filed.file->group_bytes += filed.extent.size_bytes;
    bool full = filed.file->group_bytes >= BFS_FULL_FILE_BYTES ||
                bfs_parquet_writer_footer_bytes(filing->writer) >= BFS_FULL_FOOTER_BYTES;
    return full ? finish_file(filing, err) : 0;
}

int bfs_filing_read(struct bfs_filing *filing, const struct bfs_piece *piece, struct bfs_err *err)
{
    return bfs_piece_read(&filing->reader, piece, 0, piece->record.rows, &filing->batch, err);
}

int bfs_filing_finish(struct bfs_filing *filing, struct bfs_err *err)
{
    int rc = filing->writer == NULL ? 0 : finish_file(filing, err);
    if (rc == 0 && filing->files.count > 0)
        rc = sync_or_give_up(filing, filing->reader.table->store->data_folder, "", err);
    return rc;
}

int bfs_filing_take_over(struct bfs_filing *filing, struct bfs_filing *other, struct bfs_err *err)
{
    if (!BFS_RESERVE(&filing->filed, other->filed.count) ||
        !BFS_RESERVE(&filing->files, other->files.count))
        return bfs_err_memory(err);
    for (size_t i = 0; i < other->filed.count; i++)
        filing->filed.items[filing->filed.count++] = other->filed.items[i];
    for (size_t i = 0; i < other->files.count; i++)
        filing->files.items[filing->files.count++] = other->files.items[i];
    other->filed.count = other->files.count = 0;
    return 0;
}

void bfs_filed_describe(const struct bfs_filed *filed, struct bfs_piece_record *record)
{
    record->offset_shift = 0;
    record->file_id = filed->file->id;
    record->file_bytes = filed->file->size_bytes;
    record->file_group_bytes = filed->file->group_bytes;
    record->file_hash = filed->file->hash;
    record->extent_offset = filed->extent.offset;
    record->extent_bytes = filed->extent.size_bytes;
    record->directory_bytes = filed->extent.directory_bytes;
    record->group_hash = filed->hash;
}
