#include "fs/service/tier/inventory.h"

#include "layout/base/io.h"

typedef BFS_ARRAY(struct bfs_own_file) own_list;

void bfs_inventory_free(struct bfs_inventory *inventory)
{
    bfs_lake_files_free(&inventory->all);
    free(inventory->own.items);
    *inventory = (struct bfs_inventory){ 0 };
}

static int compare_buckets(const struct bfs_own_file *left, const struct bfs_own_file *right)
{
    if (left->name.partition != right->name.partition)
        return BFS_ORDER(left->name.partition, right->name.partition);
    return BFS_ORDER(left->file->bucket, right->file->bucket);
}

static int compare_places(const void *left_file, const void *right_file)
{
    const struct bfs_own_file *left = left_file;
    const struct bfs_own_file *right = right_file;
    int order = compare_buckets(left, right);
    return order != 0 ? order : BFS_ORDER(left->name.first_id, right->name.first_id);
}

static int compare_targets(const void *left_file, const void *right_file)
{
    const struct bfs_file_name *left = &((const struct bfs_own_file *)left_file)->name;
    const struct bfs_file_name *right = &((const struct bfs_own_file *)right_file)->name;
    return left->target_commit != right->target_commit
               ? BFS_ORDER(left->target_commit, right->target_commit)
               : BFS_ORDER(left->target_serial, right->target_serial);
}

static void attach_deletes(struct bfs_inventory *inventory, own_list *deletes)
{
    BFS_SORT(deletes, compare_targets);
    for (size_t i = 0; deletes->count > 0 && i < inventory->own.count; i++) {
        struct bfs_own_file *own = &inventory->own.items[i];
        struct bfs_own_file wanted = { 0 };
        wanted.name.target_commit = own->name.stem.commit;
        wanted.name.target_serial = own->name.serial;
        const struct bfs_own_file *found =
            bsearch(&wanted, deletes->items, deletes->count, sizeof(wanted), compare_targets);
        own->deletes = found == NULL ? NULL : found->file;
    }
}

static bool sort_out(struct bfs_inventory *inventory, const struct bfs_lake_file *file,
                     uint64_t writer, own_list *deletes)
{
    struct bfs_own_file own = { .file = file };
    if (!bfs_file_name_parse(file->key, &own.name) || file->partition == NULL) {
        inventory->foreign = file;
        if (file->content != BFS_LAKE_ROWS)
            inventory->foreign_deletes = file;
        return true;
    }
    if (own.name.stem.writer != writer)
        return true;
    return own.name.kind == BFS_FILE_DELETES ? BFS_PUSH(deletes, own)
                                             : BFS_PUSH(&inventory->own, own);
}

int bfs_inventory_take(struct bfs_link *link, struct bfs_inventory *out, struct bfs_err *err)
{
    own_list deletes = { 0 };
    int rc = link->format->list_files(link->lake, &link->shape, &out->all, err);
    for (size_t i = 0; rc == 0 && i < out->all.count; i++) {
        if (!sort_out(out, &out->all.items[i], link->position.stem.writer, &deletes))
            rc = bfs_err_memory(err);
    }
    BFS_SORT(&out->own, compare_places);
    attach_deletes(out, &deletes);
    free(deletes.items);
    return rc;
}

struct bfs_own_files bfs_inventory_bucket(const struct bfs_inventory *inventory, size_t first)
{
    const struct bfs_own_file *files = inventory->own.items;
    if (first == inventory->own.count)
        return (struct bfs_own_files){ 0 };
    size_t end = first + 1;
    while (end < inventory->own.count && compare_buckets(&files[first], &files[end]) == 0)
        end++;
    return (struct bfs_own_files){ &files[first], end - first };
}

struct bfs_own_files bfs_inventory_partition(const struct bfs_inventory *inventory, size_t first)
{
    const struct bfs_own_file *files = inventory->own.items + first;
    size_t count = BFS_LOWER_BOUND(inventory->own.count - first,
                                   files[at].name.partition == files->name.partition);
    return (struct bfs_own_files){ files, count };
}

int bfs_inventory_check_no_foreign(const struct bfs_inventory *inventory, struct bfs_err *err)
{
    if (inventory->foreign == NULL)
        return 0;
    return bfs_err_set(err, -ESTALE,
                       "rows must be deleted from the lake table, but another engine has written "
                       "to it (%s), so they cannot all be found; undo that, or move the lake table "
                       "away to have it written anew",
                       bfs_show(bfs_slice_of(bfs_names_last_part(inventory->foreign->key))).text);
}

/* Reading */

static int name_failure(const char *key, int rc, struct bfs_err *err)
{
    if (rc == -EIO)
        bfs_err_wrap(err, "the lake's %s", key);
    return rc;
}

int bfs_open_file(const struct bfs_link *link, const struct bfs_own_file *own,
                  struct bfs_open_file *out, struct bfs_err *err)
{
    struct bfs_warehouse *warehouse = link->lake->warehouse;
    *out = (struct bfs_open_file){ link, own, -1, { 0 } };
    out->fd = warehouse->operations->open(warehouse, own->file->key, err);
    if (out->fd < 0 || own->deletes == NULL)
        return BFS_MIN(out->fd, 0);
    int fd = warehouse->operations->open(warehouse, own->deletes->key, err);
    if (fd < 0)
        return fd;
    int rc = bfs_lake_positions_read(fd, &out->marked, err);
    bfs_io_close(fd);
    return name_failure(own->deletes->key, rc, err);
}

void bfs_open_file_close(struct bfs_open_file *file)
{
    bfs_io_close(file->fd);
    free(file->marked.items);
}

/* A file's row groups in turn, with the place among its marks. */
struct walk {
    const struct bfs_open_file *file;
    struct bfs_lake_reader *reader;
    const int64_t *ids;
    size_t count;
    int64_t first_position;
    size_t next_mark;
};

/* Returns 1, or 0 at the end. */
static int walk_on(struct walk *walk, struct bfs_err *err)
{
    const struct bfs_link *link = walk->file->link;
    int rc = bfs_link_check(link, err);
    if (rc == 0 && walk->reader == NULL)
        rc = bfs_lake_reader_open(link->format, &link->shape, walk->file->fd, &walk->reader, err);
    walk->first_position += (int64_t)walk->count;
    if (rc == 0)
        rc = bfs_lake_reader_next(walk->reader, &walk->ids, &walk->count, err);
    return name_failure(walk->file->own->file->key, rc, err);
}

/* For each row of the group in turn. */
static bool is_marked(struct walk *walk, size_t row)
{
    const bfs_lake_positions *marked = &walk->file->marked;
    bool is = walk->next_mark < marked->count &&
              marked->items[walk->next_mark] == walk->first_position + (int64_t)row;
    walk->next_mark += is;
    return is;
}

int bfs_open_file_mark(struct bfs_open_file *file, bool (*test)(const void *context, int64_t id),
                       const void *context, struct bfs_err *err)
{
    struct walk walk = { .file = file };
    bfs_lake_positions marked = { 0 };
    int rc = 0;
    while (rc == 0 && (rc = walk_on(&walk, err)) > 0) {
        rc = BFS_RESERVE(&marked, walk.count) ? 0 : bfs_err_memory(err);
        for (size_t row = 0; rc == 0 && row < walk.count; row++) {
            if (is_marked(&walk, row) || test(context, walk.ids[row]))
                marked.items[marked.count++] = walk.first_position + (int64_t)row;
        }
    }
    bfs_lake_reader_free(walk.reader);
    bool has_more = marked.count > file->marked.count;
    free(file->marked.items);
    file->marked = marked;
    return rc < 0 ? rc : has_more;
}

/* Leaves the batch empty, and decodes nothing, if the group has none. */
static int read_group(struct walk *walk, bool reads_marked, struct bfs_batch *rows,
                      struct bfs_err *err)
{
    uint32_t *wanted = reallocarray(NULL, walk->count + 1, sizeof(*wanted));
    if (wanted == NULL)
        return bfs_err_memory(err);
    size_t count = 0;
    for (size_t row = 0; row < walk->count; row++) {
        wanted[count] = (uint32_t)row;
        count += is_marked(walk, row) == reads_marked;
    }
    rows->rows = 0;
    int rc = count == 0 ? 0 : bfs_lake_reader_read(walk->reader, rows, err);
    if (rc == 0)
        bfs_batch_keep(rows, wanted, count);
    free(wanted);
    return name_failure(walk->file->own->file->key, rc, err);
}

int bfs_open_file_read(const struct bfs_open_file *file, bool reads_marked, bfs_rows_sink *sink,
                       void *context, struct bfs_err *err)
{
    struct walk walk = { .file = file };
    struct bfs_batch rows;
    int rc = bfs_batch_init(&rows, file->link->rows_schema, err);
    while (rc == 0 && (rc = walk_on(&walk, err)) > 0) {
        rc = read_group(&walk, reads_marked, &rows, err);
        if (rc == 0 && rows.rows > 0)
            rc = sink(context, &rows, err);
    }
    bfs_lake_reader_free(walk.reader);
    bfs_batch_free(&rows);
    return rc;
}

int bfs_open_file_has_dropped_columns(const struct bfs_open_file *file, struct bfs_err *err)
{
    struct walk walk = { .file = file };
    int rc = walk_on(&walk, err);
    if (rc > 0)
        rc = bfs_lake_reader_has_dropped_columns(walk.reader);
    bfs_lake_reader_free(walk.reader);
    return rc;
}
