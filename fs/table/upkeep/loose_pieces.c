#include "fs/table/upkeep/loose_pieces.h"

#include "layout/row/packed.h"

enum {
    MOST_HELD_BYTES = 4 << 20
};

int bfs_loose_pieces_init(struct bfs_loose_pieces *loose, struct bfs_table *table,
                          struct bfs_schema *columns, struct bfs_err *err)
{
    *loose = (struct bfs_loose_pieces){ .borrowed =
                                            calloc(columns->count + 1, sizeof(struct bfs_column)) };
    if (loose->borrowed == NULL)
        return bfs_err_memory(err);
    return bfs_filing_init_scratch(&loose->filing, table, columns, err);
}

void bfs_loose_pieces_free(struct bfs_loose_pieces *loose)
{
    if (loose->borrowed != NULL)
        bfs_filing_free(&loose->filing);
    free(loose->borrowed);
}

static int hold(struct bfs_loose_pieces *loose, const struct bfs_batch *rows,
                const uint32_t *listed, struct bfs_piece *piece, struct bfs_err *err)
{
    struct bfs_run run = { .block = bfs_row_block_create(), .rows = (uint32_t)piece->record.rows };
    if (run.block == NULL || !BFS_PUSH(&piece->runs, run)) {
        bfs_row_block_release(run.block);
        return bfs_err_memory(err);
    }
    bfs_packed_encode(rows, listed, run.rows, &run.block->packed);
    loose->held_bytes += piece->record.column_bytes;
    return bfs_buffer_check(&run.block->packed, err);
}

static int file(struct bfs_filing *filing, const struct bfs_batch *rows, const uint32_t *listed,
                struct bfs_piece *piece, struct bfs_err *err)
{
    int rc = bfs_batch_gather(&filing->batch, rows, listed, piece->record.rows, err);
    if (rc == 0)
        rc = bfs_filing_write(filing, err);
    if (rc < 0)
        return rc;
    const struct bfs_filed *filed = &filing->filed.items[--filing->filed.count];
    bfs_filed_describe(filed, &piece->record);
    bfs_piece_move_to_file(piece, filed->file);
    return 0;
}

/* Of as many of the listed rows as suit one piece. */
static struct bfs_piece_record measure(const struct bfs_batch *rows, const uint32_t *listed,
                                       size_t count)
{
    struct bfs_piece_record record = { 0 };
    count = BFS_MIN(count, (size_t)BFS_PIECE_ROWS);
    while (record.rows < count && record.column_bytes < BFS_PIECE_BYTES)
        record.column_bytes += bfs_batch_row_bytes(rows, listed[record.rows++]);
    record.last_offset = record.rows - 1;
    return record;
}

int bfs_loose_pieces_add(struct bfs_loose_pieces *loose, const struct bfs_batch *rows,
                         const bfs_row_list *listed, struct bfs_selection *out, struct bfs_err *err)
{
    struct bfs_batch view = { loose->filing.batch.schema, loose->borrowed, rows->rows, rows->rows };
    for (size_t i = 0; i < view.schema->count; i++)
        view.columns[i] =
            rows->columns[bfs_schema_find_id(rows->schema, view.schema->fields[i].id)];
    int rc = 0;
    for (size_t done = 0; rc == 0 && done < listed->count;) {
        const uint32_t *rest = listed->items + done;
        struct bfs_piece *piece = bfs_piece_create();
        if (piece == NULL)
            return bfs_err_memory(err);
        piece->record = measure(&view, rest, listed->count - done);
        done += piece->record.rows;
        rc = loose->held_bytes < MOST_HELD_BYTES ? hold(loose, &view, rest, piece, err)
                                                 : file(&loose->filing, &view, rest, piece, err);
        if (rc == 0)
            rc = bfs_selection_add_piece(out, piece, err);
        bfs_piece_release(piece);
    }
    return rc;
}

int bfs_loose_pieces_finish(struct bfs_loose_pieces *loose, struct bfs_err *err)
{
    return bfs_filing_finish(&loose->filing, err);
}
