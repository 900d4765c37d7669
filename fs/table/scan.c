#include "fs/table/scan.h"

#include "fs/table/piece_reader.h"
#include "fs/table/selection.h"
#include "fs/table/state.h"

struct bfs_scan {
    struct bfs_piece_reader reader; /* its table is retained */
    struct bfs_selection selection;
    size_t next;
    struct bfs_batch batch;
};

int bfs_scan_open(struct bfs_table *table, struct bfs_schema *columns, struct bfs_scan **out,
                  struct bfs_err *err)
{
    struct bfs_scan *scan = *out = calloc(1, sizeof(*scan));
    if (scan == NULL)
        return bfs_err_memory(err);
    scan->reader.table = bfs_table_retain(table);
    int rc = bfs_batch_init(&scan->batch, columns, err);
    if (rc == 0)
        rc = bfs_table_lock(table, err);
    if (rc == 0) {
        rc = bfs_selection_add_folder(&scan->selection, &table->contents, "", err);
        bfs_table_unlock(table);
    }
    if (rc < 0) {
        bfs_scan_close(scan);
        *out = NULL;
    }
    return rc;
}

int bfs_scan_next(struct bfs_scan *scan, const struct bfs_batch **batch, struct bfs_err *err)
{
    if (scan->next == scan->selection.pieces.count)
        return 0;
    const struct bfs_selected *selected = &scan->selection.pieces.items[scan->next];
    scan->batch.rows = 0;
    int rc = bfs_piece_read(&scan->reader, selected->piece, 0, selected->rows, &scan->batch, err);
    if (rc < 0)
        return rc;
    scan->next++;
    *batch = &scan->batch;
    return 1;
}

void bfs_scan_close(struct bfs_scan *scan)
{
    if (scan == NULL)
        return;
    bfs_batch_free(&scan->batch);
    bfs_selection_free(&scan->selection);
    bfs_piece_reader_free(&scan->reader);
    bfs_table_release(scan->reader.table);
    free(scan);
}
