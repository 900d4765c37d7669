#include "fs/table/write/delivery.h"

#include "fs/table/state.h"
#include "layout/row/packed.h"

enum {
    ALLOCATION_OVERHEAD_BYTES = 16,
};

void bfs_delivery_free(struct bfs_delivery *delivery)
{
    for (size_t i = 0; i < delivery->runs.count; i++)
        bfs_piece_release(delivery->runs.items[i].piece);
    for (size_t i = 0; !delivery->applied && i < delivery->partitions.count; i++) {
        if (delivery->partitions.items[i].born)
            bfs_partition_free(delivery->partitions.items[i].partition);
    }
    bfs_row_block_release(delivery->block);
    free(delivery->runs.items);
    free(delivery->partitions.items);
    *delivery = (struct bfs_delivery){ 0 };
}

uint64_t bfs_delivery_rows(const struct bfs_delivery *delivery)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < delivery->runs.count; i++)
        rows += delivery->runs.items[i].rows;
    return rows;
}

int bfs_delivery_resolve(struct bfs_delivery *delivery, const struct bfs_contents *contents,
                         uint32_t newborn_bucket_count, uint64_t *next_partition_id,
                         struct bfs_err *err)
{
    for (size_t i = 0; i < delivery->partitions.count; i++) {
        struct bfs_delivery_partition *target = &delivery->partitions.items[i];
        target->partition = bfs_contents_find(contents, target->name);
        target->born = target->partition == NULL;
        target->id = target->born ? (*next_partition_id)++ : target->partition->id;
        uint32_t count = target->born ? newborn_bucket_count : target->partition->bucket_count;
        if (count != target->bucket_count && count != BFS_ANY_BUCKET_COUNT)
            return bfs_err_set(err, -ESTALE, "bucket.num keeps changing; try again");
    }
    for (size_t i = 0; i < delivery->runs.count; i++) {
        struct bfs_delivery_run *run = &delivery->runs.items[i];
        const struct bfs_partition *partition =
            delivery->partitions.items[run->partition].partition;
        const struct bfs_bucket *bucket =
            partition == NULL ? NULL : bfs_partition_find_bucket(partition, run->bucket_number);
        if (bucket != NULL)
            run->first_offset += bucket->next_offset;
    }
    return 0;
}

static bool prepare_partition(const struct bfs_delivery *delivery,
                              struct bfs_delivery_partition *target)
{
    target->partition = bfs_partition_create(target->name, target->bucket_count);
    if (target->partition == NULL)
        return false;
    target->partition->id = target->id;
    target->partition->created_us = delivery->time_us;
    target->partition->created_seq = delivery->seq;
    target->partition->next_pick = target->picks;
    return true;
}

static struct bfs_piece *piece_with_room(const struct bfs_delivery_run *run)
{
    struct bfs_piece *piece = bfs_lane_piece_at(run->lane, run->first_offset);
    bool fits = piece != NULL && !piece->sealed &&
                piece->record.rows + run->rows <= BFS_PIECE_ROWS &&
                piece->record.column_bytes + run->column_bytes <= BFS_PIECE_BYTES;
    return fits ? bfs_piece_retain(piece) : NULL;
}

/* Gives a piece that is not yet in a lane its place and its commit. */
static void place_piece(const struct bfs_delivery *delivery, const struct bfs_delivery_run *run)
{
    struct bfs_piece *piece = run->piece;
    struct bfs_piece_record *record = &piece->record;
    piece->key =
        (struct bfs_record_key){ .table = delivery->table_id,
                                 .partition = delivery->partitions.items[run->partition].id,
                                 .bucket = run->bucket_number,
                                 .shard = run->shard,
                                 .position = run->first_offset };
    if (piece->file != NULL)
        record->offset_shift += run->first_offset - record->first_offset;
    record->last_offset += run->first_offset - record->first_offset;
    record->first_offset = run->first_offset;
    record->first_seq = record->last_seq = delivery->seq;
    record->first_us = record->last_us = delivery->time_us;
}

static bool prepare_run(const struct bfs_delivery *delivery, struct bfs_delivery_run *run,
                        const struct bfs_lane *previous_lane)
{
    struct bfs_partition *partition = delivery->partitions.items[run->partition].partition;
    if (partition == NULL)
        return true;
    run->bucket = bfs_partition_bucket(partition, run->bucket_number);
    run->lane = run->bucket == NULL ? NULL : bfs_bucket_lane(run->bucket, run->shard);
    if (run->lane == NULL)
        return false;

    if (run->piece == NULL && run->lane != previous_lane)
        run->piece = piece_with_room(run);
    if (run->piece == NULL && (run->piece = bfs_piece_create()) == NULL)
        return false;
    if (run->piece->lane == NULL)
        place_piece(delivery, run);
    return delivery->block == NULL || BFS_RESERVE(&run->piece->runs, 1);
}

int bfs_delivery_prepare(struct bfs_delivery *delivery, struct bfs_contents *contents,
                         struct bfs_err *err)
{
    size_t births = 0;
    for (size_t i = 0; i < delivery->partitions.count; i++) {
        struct bfs_delivery_partition *target = &delivery->partitions.items[i];
        births += target->born;
        if (target->born && !prepare_partition(delivery, target))
            return bfs_err_memory(err);
    }
    for (size_t i = 0; i < delivery->runs.count; i++) {
        struct bfs_delivery_run *run = &delivery->runs.items[i];
        if (!prepare_run(delivery, run, i == 0 ? NULL : run[-1].lane))
            return bfs_err_memory(err);
    }
    return bfs_contents_reserve(contents, births, err);
}

static void extend_piece(const struct bfs_delivery *delivery, const struct bfs_delivery_run *run)
{
    struct bfs_piece *piece = run->piece;
    delivery->block->references++;
    piece->runs.items[piece->runs.count++] =
        (struct bfs_run){ delivery->block, run->first_row, run->rows, run->first_offset };
    piece->record.rows += run->rows;
    piece->record.column_bytes += run->column_bytes;
    piece->record.last_offset = run->first_offset + run->rows - 1;
    piece->record.last_seq = delivery->seq;
    piece->record.first_us = BFS_MIN(piece->record.first_us, delivery->time_us);
    piece->record.last_us = BFS_MAX(piece->record.last_us, delivery->time_us);
}

int64_t bfs_delivery_apply(struct bfs_delivery *delivery, struct bfs_contents *contents)
{
    size_t gained_bytes = 0;
    size_t column_bytes = 0;
    delivery->applied = true;
    for (size_t i = 0; i < delivery->partitions.count; i++) {
        if (delivery->partitions.items[i].born)
            bfs_contents_add_partition(contents, delivery->partitions.items[i].partition);
    }
    for (size_t i = 0; i < delivery->runs.count; i++) {
        const struct bfs_delivery_run *run = &delivery->runs.items[i];
        column_bytes += run->column_bytes;
        if (run->lane == NULL)
            continue;
        if (delivery->block != NULL)
            extend_piece(delivery, run);
        if (run->piece->lane != NULL) {
            bfs_contents_note_growth(contents, run->piece, run->rows);
        } else {
            bfs_contents_add_piece(contents, run->lane, run->piece);
            gained_bytes += sizeof(struct bfs_piece);
        }
        run->bucket->next_offset =
            BFS_MAX(run->bucket->next_offset, run->piece->record.last_offset + 1);
    }
    if (delivery->block == NULL)
        return 0;
    delivery->block->seq = delivery->seq;
    delivery->block->time_us = delivery->time_us;
    /* Arrays of runs double as they grow. */
    gained_bytes += delivery->runs.count * 2 * sizeof(struct bfs_run);
    gained_bytes += sizeof(struct bfs_row_block) + (size_t)2 * ALLOCATION_OVERHEAD_BYTES;
    /* Rows that pack well still count in full: that bounds a flush's time and its room on disk. */
    return (int64_t)(gained_bytes + BFS_MAX(delivery->block->packed.capacity, column_bytes));
}

void bfs_delivery_encode(const struct bfs_delivery *delivery, struct bfs_buffer *head)
{
    bfs_buffer_put_varint(head, BFS_LOGGED_ROWS);
    bfs_buffer_put_varint(head, delivery->table_id);
    bfs_buffer_put_varint(head, delivery->seq);
    bfs_buffer_put_varint(head, (uint64_t)delivery->time_us);
    bfs_buffer_put_varint(head, delivery->partitions.count);
    for (size_t i = 0; i < delivery->partitions.count; i++) {
        const struct bfs_delivery_partition *target = &delivery->partitions.items[i];
        bfs_buffer_put_varint(head, target->id);
        bfs_buffer_put_varint(head, target->born);
        if (target->born) {
            bfs_buffer_put_varint(head, target->bucket_count);
            bfs_buffer_put_sized(head, target->name);
        }
    }
    bfs_buffer_put_varint(head, delivery->runs.count);
    for (size_t i = 0; i < delivery->runs.count; i++) {
        const struct bfs_delivery_run *run = &delivery->runs.items[i];
        bfs_buffer_put_varint(head, run->partition);
        bfs_buffer_put_varint(head, run->bucket_number);
        bfs_buffer_put_varint(head, run->shard);
        bfs_buffer_put_varint(head, run->first_offset);
        bfs_buffer_put_varint(head, run->rows);
    }
}

static bool decode_partitions(struct bfs_cursor *cursor, struct bfs_delivery *out)
{
    size_t count = bfs_cursor_count(cursor);
    for (size_t i = 0; i < count; i++) {
        struct bfs_delivery_partition target = { .id = bfs_cursor_varint(cursor) };
        target.born = bfs_cursor_varint(cursor) != 0;
        if (target.born) {
            target.bucket_count = (uint32_t)bfs_cursor_varint(cursor);
            target.name = bfs_cursor_sized(cursor);
            cursor->failed |= target.bucket_count == 0;
        }
        if (!BFS_PUSH(&out->partitions, target))
            return false;
    }
    return true;
}

static bool decode_runs(struct bfs_cursor *cursor, size_t block_rows, struct bfs_delivery *out)
{
    size_t count = bfs_cursor_count(cursor);
    size_t row = 0;
    for (size_t i = 0; i < count; i++) {
        struct bfs_delivery_run run = { .partition = (uint32_t)bfs_cursor_varint(cursor) };
        run.bucket_number = (uint32_t)bfs_cursor_varint(cursor);
        run.shard = bfs_cursor_varint(cursor);
        run.first_offset = bfs_cursor_varint(cursor);
        run.rows = (uint32_t)bfs_cursor_varint(cursor);
        run.first_row = (uint32_t)row;
        row += run.rows;
        cursor->failed |= run.partition >= out->partitions.count || run.rows == 0 ||
                          run.rows > BFS_PIECE_ROWS || row > block_rows;
        if (cursor->failed)
            break;
        run.column_bytes =
            bfs_packed_size_bytes(bfs_buffer_slice(&out->block->packed), run.first_row, run.rows);
        if (!BFS_PUSH(&out->runs, run))
            return false;
    }
    cursor->failed |= row != block_rows;
    return true;
}

int bfs_delivery_decode(struct bfs_slice head, struct bfs_slice body, struct bfs_delivery *out,
                        struct bfs_err *err)
{
    *out = (struct bfs_delivery){ 0 };
    size_t block_rows = 0;
    int rc = bfs_packed_check(body, &block_rows, err);
    if (rc < 0)
        return rc;
    if ((out->block = bfs_row_block_create()) == NULL)
        return bfs_err_memory(err);
    bfs_buffer_put(&out->block->packed, body.data, body.size);

    struct bfs_cursor cursor = bfs_cursor_over(head);
    cursor.failed = bfs_cursor_varint(&cursor) != BFS_LOGGED_ROWS;
    out->table_id = bfs_cursor_varint(&cursor);
    out->seq = bfs_cursor_varint(&cursor);
    out->time_us = (int64_t)bfs_cursor_varint(&cursor);
    if (out->block->packed.failed || !decode_partitions(&cursor, out) ||
        !decode_runs(&cursor, block_rows, out))
        return bfs_err_memory(err);
    out->rest = (struct bfs_slice){ cursor.data, cursor.left };
    if (cursor.failed)
        return bfs_err_set(err, -EIO, "it has no shape that this bucketfs knows");
    return 0;
}
