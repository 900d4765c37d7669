/* Each batch is a frame, then a byte for each row's type, then the packed rows. */
#include "fs/table/write/spool.h"

#include <fcntl.h>

#include "fs/table/state.h"
#include "layout/base/io.h"
#include "layout/row/packed.h"

struct frame {
    uint64_t rows;
    uint64_t size_bytes;
    uint64_t checksum;
};

void bfs_spool_free(struct bfs_spool *spool)
{
    bfs_data_file_release(spool->file);
    bfs_schema_release(spool->schema);
    *spool = (struct bfs_spool){ 0 };
}

static int open_file(const struct bfs_spool *spool, int flags)
{
    struct bfs_data_file_name name = bfs_data_file_name(spool->file->id);
    return bfs_io_open(spool->file->store->data_folder, name.text, flags);
}

static int name_file(struct bfs_spool *spool, struct bfs_store *store, struct bfs_schema *schema)
{
    spool->file = bfs_data_file_create(store, store->next_file_id++);
    if (spool->file == NULL)
        return -ENOMEM;
    spool->schema = bfs_schema_retain(schema);
    return 0;
}

static int write_frame(struct bfs_spool *spool, size_t rows, const struct bfs_buffer *body)
{
    struct frame frame = { rows, body->size, bfs_log_hash(bfs_buffer_slice(body)) };
    int fd = open_file(spool, O_WRONLY | O_CREAT);
    int rc = fd < 0 ? fd : bfs_io_write(fd, &frame, sizeof(frame), spool->size_bytes);
    if (rc == 0)
        rc = bfs_io_write(fd, body->data, body->size, spool->size_bytes + sizeof(frame));
    if (rc == 0)
        spool->size_bytes += sizeof(frame) + body->size;
    bfs_io_close(fd);
    return rc;
}

int bfs_spool_add(struct bfs_spool *spool, struct bfs_store *store, const struct bfs_batch *batch,
                  const uint8_t *types, struct bfs_err *err)
{
    uint32_t *all = reallocarray(NULL, batch->rows, sizeof(*all));
    if (all == NULL)
        return bfs_err_memory(err);
    for (uint32_t row = 0; row < batch->rows; row++)
        all[row] = row;
    struct bfs_buffer body = { 0 };
    bfs_buffer_put(&body, types, batch->rows);
    bfs_packed_encode(batch, all, batch->rows, &body);
    int rc = body.failed             ? -ENOMEM
             : spool->schema == NULL ? name_file(spool, store, batch->schema)
                                     : 0;
    if (rc == 0)
        rc = write_frame(spool, batch->rows, &body);
    bfs_buffer_free(&body);
    free(all);
    return rc < 0 ? bfs_err_system(err, rc, "cannot set rows aside in data/") : 0;
}

int bfs_spool_read(const struct bfs_spool *spool, uint64_t *position, struct bfs_batch *batch,
                   struct bfs_buffer *types, struct bfs_err *err)
{
    if (*position == spool->size_bytes)
        return 0;
    struct frame frame;
    bfs_buffer_clear(types);
    int fd = open_file(spool, O_RDONLY);
    int rc = fd < 0 ? fd : bfs_io_read(fd, &frame, sizeof(frame), *position);
    if (rc == 0 && (frame.size_bytes > spool->size_bytes || frame.rows > frame.size_bytes))
        rc = -EIO;
    if (rc == 0 && bfs_buffer_reserve(types, frame.size_bytes) == NULL)
        rc = -ENOMEM;
    if (rc == 0)
        rc = bfs_io_read(fd, types->data, frame.size_bytes, *position + sizeof(frame));
    bfs_io_close(fd);
    if (rc == 0 &&
        bfs_log_hash((struct bfs_slice){ types->data, frame.size_bytes }) != frame.checksum)
        rc = -EIO;
    if (rc < 0)
        return bfs_err_system(err, rc, "cannot read back rows that were set aside in data/");

    *position += sizeof(frame) + frame.size_bytes;
    types->size = frame.rows;
    batch->rows = 0;
    struct bfs_slice packed = { types->data + frame.rows, frame.size_bytes - frame.rows };
    rc = bfs_packed_read_partial(packed, batch, err);
    return rc < 0 ? rc : 1;
}
