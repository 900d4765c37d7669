#include "fs/table/contents.h"

#include "layout/route/shard.h"

struct bfs_partition *bfs_partition_create(struct bfs_slice name, uint32_t bucket_count)
{
    struct bfs_partition *partition = calloc(1, sizeof(*partition) + name.size + 1);
    if (partition == NULL)
        return NULL;
    partition->bucket_count = bucket_count;
    if (name.size > 0)
        memcpy(partition->name, name.data, name.size);
    return partition;
}

void bfs_partition_free(struct bfs_partition *partition)
{
    if (partition == NULL)
        return;
    for (size_t i = 0; i < partition->buckets.count; i++) {
        struct bfs_bucket *bucket = partition->buckets.items[i];
        for (size_t j = 0; j < bucket->lanes.count; j++)
            free(bucket->lanes.items[j]);
        free(bucket->lanes.items);
        free(bucket);
    }
    free(partition->buckets.items);
    free(partition);
}

static void free_with_pieces(struct bfs_contents *contents, struct bfs_partition *partition,
                             enum bfs_file_fate fate)
{
    struct bfs_piece_walk walk = { .partition = partition };
    for (struct bfs_piece *piece; (piece = bfs_piece_walk_next(&walk)) != NULL;) {
        if (fate == BFS_REMOVE_FILES)
            bfs_contents_remove_piece(contents, piece);
        else
            bfs_piece_release(piece);
    }
    bfs_partition_free(partition);
}

void bfs_contents_free(struct bfs_contents *contents, enum bfs_file_fate fate)
{
    for (size_t i = 0; i < contents->by_id.count; i++)
        free_with_pieces(contents, contents->by_id.items[i], fate);
    free(contents->by_id.items);
    free(contents->by_name.items);
    bfs_map_free(&contents->named);
    *contents = (struct bfs_contents){ 0 };
}

static size_t name_index(const struct bfs_contents *contents, struct bfs_slice name)
{
    struct bfs_partition *const *sorted = contents->by_name.items;
    return BFS_LOWER_BOUND(contents->by_name.count,
                           bfs_slice_compare(bfs_slice_of(sorted[at]->name), name) < 0);
}

int bfs_contents_reserve(struct bfs_contents *contents, size_t partitions, struct bfs_err *err)
{
    if (!BFS_RESERVE(&contents->by_id, partitions) ||
        !BFS_RESERVE(&contents->by_name, partitions) ||
        !bfs_map_reserve(&contents->named, partitions))
        return bfs_err_memory(err);
    return 0;
}

void bfs_contents_add_partition(struct bfs_contents *contents, struct bfs_partition *partition)
{
    size_t index = name_index(contents, bfs_slice_of(partition->name));
    BFS_INSERT_AT(&contents->by_name, index, partition);
    bfs_map_put(&contents->named, bfs_slice_of(partition->name), partition);
    contents->by_id.items[contents->by_id.count++] = partition;
}

void bfs_contents_remove_partitions(struct bfs_contents *contents, struct bfs_partition_range range)
{
    if (range.first == range.end)
        return;
    struct bfs_partition **sorted = contents->by_name.items;
    for (size_t i = range.first; i < range.end; i++) {
        bfs_map_remove(&contents->named, bfs_slice_of(sorted[i]->name));
        sorted[i]->id = 0;
    }
    size_t kept = 0;
    for (size_t i = 0; i < contents->by_id.count; i++) {
        struct bfs_partition *partition = contents->by_id.items[i];
        if (partition->id == 0)
            free_with_pieces(contents, partition, BFS_REMOVE_FILES);
        else
            contents->by_id.items[kept++] = partition;
    }
    memmove(sorted + range.first, sorted + range.end, (kept - range.first) * sizeof(*sorted));
    contents->by_id.count = contents->by_name.count = kept;
}

struct bfs_partition *bfs_contents_find(const struct bfs_contents *contents, struct bfs_slice name)
{
    return bfs_map_get(&contents->named, name);
}

struct bfs_partition *bfs_contents_find_id(const struct bfs_contents *contents, uint64_t id)
{
    struct bfs_partition *const *sorted = contents->by_id.items;
    size_t index = BFS_LOWER_BOUND(contents->by_id.count, sorted[at]->id < id);
    return index < contents->by_id.count && sorted[index]->id == id ? sorted[index] : NULL;
}

struct bfs_partition *bfs_contents_in_turn(const struct bfs_contents *contents, uint64_t first_id,
                                           size_t turn)
{
    struct bfs_partition *const *sorted = contents->by_id.items;
    size_t first = BFS_LOWER_BOUND(contents->by_id.count, sorted[at]->id < first_id);
    return sorted[(first + turn) % contents->by_id.count];
}

/* Orders a name against all the names that begin with "path/". */
static int compare_to_folder(const char *name, const char *path, size_t path_bytes)
{
    int order = strncmp(name, path, path_bytes);
    return order != 0 ? order : (unsigned char)name[path_bytes] - '/';
}

struct bfs_partition_range bfs_contents_under(const struct bfs_contents *contents, const char *path)
{
    struct bfs_partition *const *sorted = contents->by_name.items;
    size_t count = contents->by_name.count;
    size_t size = strlen(path);
    if (size == 0)
        return (struct bfs_partition_range){ 0, count };
    size_t exact = name_index(contents, bfs_slice_of(path));
    if (exact < count && strcmp(sorted[exact]->name, path) == 0)
        return (struct bfs_partition_range){ exact, exact + 1 };
    return (struct bfs_partition_range){
        BFS_LOWER_BOUND(count, compare_to_folder(sorted[at]->name, path, size) < 0),
        BFS_LOWER_BOUND(count, compare_to_folder(sorted[at]->name, path, size) <= 0),
    };
}

static size_t bucket_index(const struct bfs_partition *partition, uint32_t number)
{
    struct bfs_bucket *const *sorted = partition->buckets.items;
    if (number < partition->buckets.count && sorted[number]->number == number)
        return number;
    return BFS_LOWER_BOUND(partition->buckets.count, sorted[at]->number < number);
}

static size_t lane_index(const struct bfs_bucket *bucket, uint64_t shard)
{
    return BFS_LOWER_BOUND(bucket->lanes.count, bucket->lanes.items[at]->shard < shard);
}

struct bfs_bucket *bfs_partition_find_bucket(const struct bfs_partition *partition, uint32_t number)
{
    size_t index = bucket_index(partition, number);
    bool found =
        index < partition->buckets.count && partition->buckets.items[index]->number == number;
    return found ? partition->buckets.items[index] : NULL;
}

static struct bfs_lane *find_lane(const struct bfs_bucket *bucket, uint64_t shard)
{
    size_t index = lane_index(bucket, shard);
    bool found = index < bucket->lanes.count && bucket->lanes.items[index]->shard == shard;
    return found ? bucket->lanes.items[index] : NULL;
}

struct bfs_lane *bfs_partition_find_lane(const struct bfs_partition *partition, uint32_t number,
                                         uint64_t shard)
{
    const struct bfs_bucket *bucket = bfs_partition_find_bucket(partition, number);
    return bucket == NULL ? NULL : find_lane(bucket, shard);
}

struct bfs_bucket *bfs_partition_bucket(struct bfs_partition *partition, uint32_t number)
{
    struct bfs_bucket *bucket = bfs_partition_find_bucket(partition, number);
    if (bucket != NULL)
        return bucket;
    if (!BFS_RESERVE(&partition->buckets, 1) || (bucket = calloc(1, sizeof(*bucket))) == NULL)
        return NULL;
    bucket->number = number;
    size_t index = bucket_index(partition, number);
    BFS_INSERT_AT(&partition->buckets, index, bucket);
    return bucket;
}

struct bfs_lane *bfs_bucket_lane(struct bfs_bucket *bucket, uint64_t shard)
{
    struct bfs_lane *lane = find_lane(bucket, shard);
    if (lane != NULL)
        return lane;
    if (!BFS_RESERVE(&bucket->lanes, 1) || (lane = calloc(1, sizeof(*lane))) == NULL)
        return NULL;
    lane->shard = shard;
    size_t index = lane_index(bucket, shard);
    BFS_INSERT_AT(&bucket->lanes, index, lane);
    return lane;
}

struct bfs_piece *bfs_piece_walk_next(struct bfs_piece_walk *walk)
{
    while (walk->upcoming == NULL) {
        if (walk->bucket == walk->partition->buckets.count)
            return NULL;
        const struct bfs_bucket *bucket = walk->partition->buckets.items[walk->bucket];
        if (walk->lane < bucket->lanes.count) {
            walk->upcoming = bucket->lanes.items[walk->lane++]->first;
        } else {
            walk->bucket++;
            walk->lane = 0;
        }
    }
    struct bfs_piece *piece = walk->upcoming;
    walk->upcoming = piece->next;
    return piece;
}

struct bfs_piece *bfs_lane_piece_at(const struct bfs_lane *lane, uint64_t position)
{
    struct bfs_piece *piece = lane->last;
    while (piece != NULL && piece->key.position > position)
        piece = piece->previous;
    return piece;
}

static void link_in_lane(struct bfs_lane *lane, struct bfs_piece *piece, struct bfs_piece *previous)
{
    piece->lane = lane;
    piece->previous = previous;
    piece->next = previous == NULL ? lane->first : previous->next;
    *(previous == NULL ? &lane->first : &previous->next) = piece;
    *(piece->next == NULL ? &lane->last : &piece->next->previous) = piece;
    lane->changes++;
}

/* The search goes back from hint, or from the newest piece if that is NULL. */
static void link_by_seq(struct bfs_contents *contents, struct bfs_piece *piece,
                        struct bfs_piece *hint)
{
    piece->older = hint == NULL ? contents->newest : hint;
    piece->newer = hint == NULL ? NULL : hint->newer;
    while (piece->older != NULL && piece->older->record.last_seq > piece->record.last_seq) {
        piece->newer = piece->older;
        piece->older = piece->older->older;
    }
    if (piece->older != NULL)
        piece->older->newer = piece;
    *(piece->newer == NULL ? &contents->newest : &piece->newer->older) = piece;
}

static void unlink_by_seq(struct bfs_contents *contents, const struct bfs_piece *piece)
{
    if (piece->older != NULL)
        piece->older->newer = piece->newer;
    *(piece->newer == NULL ? &contents->newest : &piece->newer->older) = piece->older;
}

void bfs_contents_note_flush(struct bfs_contents *contents, const struct bfs_piece *piece)
{
    piece->file->live_bytes += piece->record.extent_bytes;
    if (piece->file->live_pieces++ == 0) {
        contents->files++;
        contents->file_bytes += piece->file->size_bytes;
    }
}

static bool is_alone_in_strict_shard(const struct bfs_piece *piece)
{
    return piece->previous == NULL && piece->next == NULL &&
           bfs_shard_is_strict(piece->lane->shard);
}

static void count_piece(struct bfs_contents *contents, struct bfs_piece *piece)
{
    bfs_piece_retain(piece);
    contents->strict_shards += is_alone_in_strict_shard(piece);
    contents->rows += bfs_piece_live_rows(piece);
    contents->dead_rows += bfs_row_set_count(piece->dead);
    if (piece->file != NULL && !contents->borrows_files)
        bfs_contents_note_flush(contents, piece);
}

void bfs_contents_add_piece(struct bfs_contents *contents, struct bfs_lane *lane,
                            struct bfs_piece *piece)
{
    link_in_lane(lane, piece, bfs_lane_piece_at(lane, piece->key.position));
    link_by_seq(contents, piece, NULL);
    count_piece(contents, piece);
}

void bfs_contents_insert_before(struct bfs_contents *contents, struct bfs_piece *const *sources,
                                size_t count, struct bfs_piece *piece)
{
    struct bfs_piece *newest = sources[0];
    for (size_t i = 1; i < count; i++) {
        if (sources[i]->record.last_seq > newest->record.last_seq)
            newest = sources[i];
    }
    link_in_lane(sources[0]->lane, piece, sources[0]->previous);
    link_by_seq(contents, piece, newest);
    count_piece(contents, piece);
}

void bfs_contents_append_piece(struct bfs_contents *contents, struct bfs_lane *lane,
                               struct bfs_piece *piece)
{
    link_in_lane(lane, piece, lane->last);
    count_piece(contents, piece);
}

void bfs_contents_remove_piece(struct bfs_contents *contents, struct bfs_piece *piece)
{
    struct bfs_lane *lane = piece->lane;
    contents->strict_shards -= is_alone_in_strict_shard(piece);
    *(piece->previous == NULL ? &lane->first : &piece->previous->next) = piece->next;
    *(piece->next == NULL ? &lane->last : &piece->next->previous) = piece->previous;
    unlink_by_seq(contents, piece);
    lane->changes++;
    piece->lane = NULL;
    piece->sealed = true;

    contents->rows -= bfs_piece_live_rows(piece);
    contents->dead_rows -= bfs_row_set_count(piece->dead);
    if (piece->file != NULL) {
        piece->file->live_bytes -= piece->record.extent_bytes;
        if (--piece->file->live_pieces == 0) {
            contents->files--;
            contents->file_bytes -= piece->file->size_bytes;
        }
    }
    bfs_piece_release(piece);
}

void bfs_contents_note_growth(struct bfs_contents *contents, struct bfs_piece *piece, size_t rows)
{
    unlink_by_seq(contents, piece);
    link_by_seq(contents, piece, NULL);
    piece->lane->changes++;
    contents->rows += rows;
}

void bfs_contents_set_dead(struct bfs_contents *contents, struct bfs_piece *piece,
                           struct bfs_row_set *dead)
{
    uint64_t deaths = bfs_row_set_count(dead) - bfs_row_set_count(piece->dead);
    contents->rows -= deaths;
    contents->dead_rows += deaths;
    bfs_row_set_release(piece->dead);
    piece->dead = bfs_row_set_retain(dead);
    piece->lane->changes++;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(struct bfs_partition *const *)left)->name,
                  (*(struct bfs_partition *const *)right)->name);
}

static int compare_seqs(const void *left, const void *right)
{
    return BFS_ORDER((*(struct bfs_piece *const *)left)->record.last_seq,
                     (*(struct bfs_piece *const *)right)->record.last_seq);
}

int bfs_contents_sort(struct bfs_contents *contents, struct bfs_err *err)
{
    bfs_piece_list pieces = { 0 };
    size_t count = contents->by_id.count;
    bool reserved =
        BFS_RESERVE(&contents->by_name, count) && bfs_map_reserve(&contents->named, count);
    int rc = reserved ? 0 : bfs_err_memory(err);
    for (size_t i = 0; rc == 0 && i < count; i++) {
        struct bfs_partition *partition = contents->by_id.items[i];
        contents->by_name.items[contents->by_name.count++] = partition;
        bfs_map_put(&contents->named, bfs_slice_of(partition->name), partition);
        struct bfs_piece_walk walk = { .partition = partition };
        for (struct bfs_piece *piece; rc == 0 && (piece = bfs_piece_walk_next(&walk)) != NULL;)
            rc = bfs_piece_list_add(&pieces, piece, err);
    }
    BFS_SORT(&contents->by_name, compare_names);
    BFS_SORT(&pieces, compare_seqs);
    for (size_t i = 0; i < pieces.count; i++)
        link_by_seq(contents, pieces.items[i], NULL);
    bfs_piece_list_free(&pieces);
    return rc;
}
