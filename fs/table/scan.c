#include "fs/table/scan.h"

#include "fs/table/piece_reader.h"
#include "fs/table/selection.h"
#include "fs/table/state.h"

struct bfs_scan {
    struct bfs_piece_reader reader; /* its table is retained */
    struct bfs_selection selection;
    size_t next;
    struct bfs_batch batch;
    bfs_row_list shown;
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
    *batch = &scan->batch;
    while (scan->next < scan->selection.pieces.count) {
        int rc = bfs_selected_read(&scan->selection.pieces.items[scan->next], &scan->reader,
                                   &scan->shown, &scan->batch, err);
        if (rc < 0)
            return rc;
        scan->next++;
        if (scan->batch.rows > 0)
            return 1;
    }
    return 0;
}

void bfs_scan_close(struct bfs_scan *scan)
{
    if (scan == NULL)
        return;
    bfs_batch_free(&scan->batch);
    free(scan->shown.items);
    bfs_selection_free(&scan->selection);
    bfs_piece_reader_free(&scan->reader);
    bfs_table_release(scan->reader.table);
    free(scan);
}
