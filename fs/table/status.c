#include "fs/table/status.h"

#include <inttypes.h>

#include "fs/table/state.h"

static void put_figure(struct bfs_buffer *out, const char *key, uint64_t value)
{
    bfs_buffer_printf(out, "%s %" PRIu64 "\n", key, value);
}

static uint64_t count_unflushed_rows(const struct bfs_table *table)
{
    uint64_t rows = 0;
    const struct bfs_piece *piece = table->contents.newest;
    for (; piece != NULL && piece->record.last_seq > table->counters.flushed_seq;
         piece = piece->older)
        rows += piece->file == NULL ? piece->record.rows : 0;
    return rows;
}

int bfs_status_print(struct bfs_table *table, struct bfs_buffer *out, struct bfs_err *err)
{
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    const struct bfs_contents *contents = &table->contents;
    bool partitioned = table->definition->partitioning.count > 0;
    put_figure(out, "rows", contents->rows);
    put_figure(out, "bytes", contents->file_bytes);
    put_figure(out, "files", contents->files);
    put_figure(out, "partitions", partitioned ? contents->by_id.count : 0);
    put_figure(out, "rejects", table->counters.rejects);
    put_figure(out, "rejects.dropped", table->counters.rejects - table->counters.kept_rejects);
    put_figure(out, "deleted.rows", contents->dead_rows);
    put_figure(out, "unflushed.rows", count_unflushed_rows(table));
    put_figure(out, "unflushed.bytes", (uint64_t)table->unflushed_bytes);
    put_figure(out, "seq", table->counters.seq);
    bfs_buffer_printf(out, "draft %s\n", table->counters.draft ? "true" : "false");
    bfs_table_unlock(table);

    struct bfs_err reason;
    if (bfs_store_check_writable(table->store, &reason) < 0)
        bfs_buffer_printf(out, "store.error %s\n", reason.text);
    return bfs_buffer_check(out, err);
}
