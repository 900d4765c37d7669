#include "fs/table/history/deletion.h"

#include "fs/table/history/history.h"

void bfs_deletion_free(struct bfs_deletion *deletion)
{
    for (size_t i = 0; i < deletion->parts.count; i++) {
        struct bfs_deletion_part *part = &deletion->parts.items[i];
        bfs_piece_release(part->piece);
        bfs_row_set_release(part->dead);
        free(part->rows.items);
    }
    free(deletion->parts.items);
    *deletion = (struct bfs_deletion){ 0 };
}

int bfs_deletion_add(struct bfs_deletion *deletion, struct bfs_piece *piece, uint64_t offset,
                     struct bfs_err *err)
{
    size_t count = deletion->parts.count;
    if (count == 0 || deletion->parts.items[count - 1].piece != piece) {
        if (!BFS_PUSH(&deletion->parts, (struct bfs_deletion_part){ .piece = piece }))
            return bfs_err_memory(err);
        bfs_piece_retain(piece);
    }
    return bfs_deletion_add_to_part(deletion, deletion->parts.count - 1, offset, err);
}

int bfs_deletion_add_to_part(struct bfs_deletion *deletion, size_t index, uint64_t offset,
                             struct bfs_err *err)
{
    struct bfs_deletion_part *part = &deletion->parts.items[index];
    if (!BFS_PUSH(&part->rows, (uint32_t)(offset - part->piece->record.first_offset)))
        return bfs_err_memory(err);
    deletion->rows++;
    return 0;
}

/* The rows die before any that the same commit adds. */
static void put_history(const struct bfs_deletion_part *part, uint64_t position,
                        struct bfs_commit *commit)
{
    const struct bfs_piece *piece = part->piece;
    const struct bfs_partition *partition =
        bfs_contents_find_id(&commit->table->contents, piece->key.partition);
    uint64_t before = bfs_partition_find_bucket(partition, piece->key.bucket)->next_offset;
    struct bfs_deaths deaths = { .key = piece->key, .time_us = commit->counters.time_us };
    deaths.key.seq = commit->counters.seq;
    deaths.key.position = position;
    for (size_t i = 0; i < part->rows.count; i++) {
        uint64_t offset = piece->record.first_offset + part->rows.items[i];
        bfs_deaths_add(&deaths, (struct bfs_death){ offset, before, false });
    }
    bfs_deaths_put(&deaths, commit);
    bfs_buffer_free(&deaths.encoded);
}

int bfs_deletion_prepare(struct bfs_deletion *deletion, struct bfs_err *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < deletion->parts.count; i++) {
        struct bfs_deletion_part *part = &deletion->parts.items[i];
        bfs_row_set_release(part->dead);
        rc = bfs_row_set_with(part->piece->dead, part->rows.items, part->rows.count, &part->dead,
                              err);
    }
    return rc;
}

void bfs_deletion_put_part(const struct bfs_deletion_part *part, struct bfs_commit *commit)
{
    commit->deleted_rows += part->rows.count;
    bfs_commit_put_dead(commit, part->piece->key, part->dead);
    bfs_commit_put(commit, BFS_RECORD_LANE, part->piece->key,
                   &(struct bfs_lane_record){ commit->counters.seq });
}

void bfs_deletion_put(struct bfs_deletion *deletion, struct bfs_commit *commit)
{
    if (commit->rc == 0)
        commit->rc = bfs_deletion_prepare(deletion, commit->err);
    for (size_t i = 0; i < deletion->parts.count && commit->rc == 0; i++) {
        const struct bfs_deletion_part *part = &deletion->parts.items[i];
        if (part->piece->lane == NULL) /* its partition was dropped meanwhile */
            continue;
        bfs_deletion_put_part(part, commit);
        put_history(part, i, commit);
    }
}

void bfs_deletion_apply(struct bfs_deletion *deletion, struct bfs_table *table, uint64_t seq)
{
    for (size_t i = 0; i < deletion->parts.count; i++) {
        struct bfs_deletion_part *part = &deletion->parts.items[i];
        struct bfs_piece *piece = part->piece;
        if (piece->lane == NULL)
            continue;
        piece->lane->generation = BFS_MAX(piece->lane->generation, seq);
        piece->died_seq = seq;
        bfs_contents_set_dead(&table->contents, piece, part->dead);
        table->measure_wanted = true;
    }
}
