#include "fs/table/selection.h"

int bfs_selection_add_piece(struct bfs_selection *selection, struct bfs_piece *piece,
                            struct bfs_err *err)
{
    struct bfs_selected selected = { piece, (uint32_t)piece->record.rows };
    if (!BFS_PUSH(&selection->pieces, selected))
        return bfs_err_memory(err);
    bfs_piece_retain(piece);
    return 0;
}

int bfs_selection_add_lane(struct bfs_selection *selection, const struct bfs_lane *lane,
                           struct bfs_err *err)
{
    int rc = 0;
    struct bfs_piece *piece = lane == NULL ? NULL : lane->first;
    for (; rc == 0 && piece != NULL; piece = piece->next)
        rc = bfs_selection_add_piece(selection, piece, err);
    return rc;
}

int bfs_selection_add_folder(struct bfs_selection *selection, const struct bfs_contents *contents,
                             const char *path, struct bfs_err *err)
{
    int rc = 0;
    struct bfs_partition_range range = bfs_contents_under(contents, path);
    for (size_t i = range.first; rc == 0 && i < range.end; i++) {
        struct bfs_piece_walk walk = { .partition = contents->by_name.items[i] };
        for (struct bfs_piece *piece; rc == 0 && (piece = bfs_piece_walk_next(&walk)) != NULL;)
            rc = bfs_selection_add_piece(selection, piece, err);
    }
    return rc;
}

void bfs_selection_free(struct bfs_selection *selection)
{
    for (size_t i = 0; i < selection->pieces.count; i++)
        bfs_piece_release(selection->pieces.items[i].piece);
    free(selection->pieces.items);
    *selection = (struct bfs_selection){ 0 };
}
