/* Printing stays off the write path, yet stat needs every piece's printed length. This works the
 * lengths out when the table is quiet, and stores them so that a remount keeps them. */
#include "fs/table/commit.h"
#include "fs/table/printing.h"
#include "fs/table/upkeep.h"

enum {
    STEP_BYTES = 32 << 20,
    STEP_PIECES = 8192,
};

/* Returns 1 if it left some for another step. */
static int select_unmeasured(const struct bfs_table *table, struct bfs_selection *selection,
                             struct bfs_err *err)
{
    uint64_t size_bytes = 0;
    for (struct bfs_piece *piece = table->contents.newest; piece != NULL; piece = piece->older) {
        if (!bfs_piece_is_soundly_filed(piece) ||
            piece->stored_printed_key == bfs_printing_table_key(table, piece))
            continue;
        if (size_bytes >= STEP_BYTES || selection->pieces.count == STEP_PIECES)
            return 1;
        size_bytes += piece->record.column_bytes;
        int rc = bfs_selection_add_piece(selection, piece, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int store_lengths(struct bfs_table *table, const struct bfs_selection *selection,
                         struct bfs_err *err)
{
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    struct bfs_commit commit;
    bfs_commit_begin(&commit, table, err);
    for (size_t i = 0; i < selection->pieces.count; i++) {
        const struct bfs_piece *piece = selection->pieces.items[i].piece;
        if (piece->lane != NULL)
            bfs_commit_put(&commit, BFS_RECORD_PIECE, piece->key, &piece->record);
    }
    rc = bfs_commit_end(&commit);
    for (size_t i = 0; rc == 0 && i < selection->pieces.count; i++)
        bfs_piece_note_stored(selection->pieces.items[i].piece);
    bfs_table_unlock(table);
    return rc;
}

int bfs_table_measure_step(struct bfs_table *table, struct bfs_err *err)
{
    if (!table->measure_wanted || !bfs_table_is_quiet(table))
        return 0;
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    struct bfs_selection selection = { 0 };
    struct bfs_printing printing;
    bfs_printing_init(&printing, table, table->definition->config.format);
    rc = select_unmeasured(table, &selection, err);
    table->measure_wanted = rc != 0;
    bfs_table_unlock(table);

    size_t count = selection.pieces.count;
    for (size_t i = 0; rc >= 0 && i < count; i++) {
        uint64_t size_bytes;
        rc = bfs_printing_measure(&printing, &selection.pieces.items[i], &size_bytes, err);
    }
    if (rc >= 0 && count > 0)
        rc = store_lengths(table, &selection, err);
    if (rc < 0)
        table->measure_wanted = true;
    bfs_printing_free(&printing);
    bfs_selection_free(&selection);
    return rc < 0 ? rc : count > 0;
}
