#include "fs/table/lake/recall.h"

#include "fs/table/catalog/lake_formats.h"
#include "fs/table/lake/gone_periods.h"
#include "fs/table/lake/lake_hooks.h"
#include "fs/table/lake/lake_marks.h"
#include "fs/table/lake/reborn.h"
#include "fs/table/read/prune_buckets.h"
#include "fs/table/state.h"
#include "fs/table/upkeep/loose_pieces.h"
#include "layout/expression/evaluate.h"

struct bfs_recall {
    /* The moment. */
    struct bfs_table *table;           /* borrowed */
    struct bfs_definition *definition; /* retained */
    uint64_t seq;
    uint64_t next_partition_id;
    int64_t newest_gone_period;
    bool has_foreign_rows;
    BFS_ARRAY(uint64_t) live_ids; /* rising */
    struct bfs_buffer dropped;    /* names that the lake has yet to drop, each ended by a NUL */
    bfs_row_ranges deleted;       /* expired rows that the lake has yet to delete */
    struct bfs_reborn_rows reborn;

    const struct bfs_recall_search *search; /* or NULL for a scan */
    const struct bfs_outline *stored;
    const struct bfs_expression *filter; /* or NULL, and then there is no pruner */
    struct bfs_pruner *pruner;
    struct bfs_wanted_buckets buckets; /* by the lake's function */
    struct bfs_evaluator evaluator;
    bfs_row_list matches;
    bool has_failed; /* for a reason that is not the lake's */
    bool has_checked_listing;

    uint64_t partition;     /* that it is in */
    struct bfs_buffer name; /* of that partition */
    bool is_described;      /* `found` has that partition */
    uint32_t bucket;
    uint32_t bucket_count;
    struct bfs_loose_pieces pieces;
    struct bfs_outline found;
};

static int take_moment(struct bfs_table *table, const struct bfs_recall_search *search,
                       struct bfs_recall **out, struct bfs_err *err)
{
    const struct bfs_contents *contents = &table->contents;
    struct bfs_recall *recall = *out = calloc(1, sizeof(*recall));
    if (recall == NULL || !BFS_RESERVE(&recall->live_ids, contents->by_id.count))
        return bfs_err_memory(err);
    recall->table = table;
    recall->search = search;
    recall->definition = bfs_definition_retain(table->definition);
    recall->seq = table->counters.seq;
    recall->next_partition_id = table->counters.next_partition_id;
    recall->newest_gone_period = table->counters.newest_gone_period;
    recall->has_foreign_rows = bfs_lake_expired(table) & BFS_LAKE_FOREIGN_ROWS;
    for (size_t i = 0; i < contents->by_id.count; i++)
        recall->live_ids.items[recall->live_ids.count++] = contents->by_id.items[i]->id;
    int rc = bfs_lake_list_drops(table, 0, &recall->dropped, &recall->deleted, err);
    if (rc < 0 || (search != NULL && search->has_superseded_rows))
        return rc;
    return bfs_reborn_rows_take(table, &recall->reborn, err);
}

int bfs_recall_begin(struct bfs_table *table, struct bfs_recall **out, struct bfs_err *err)
{
    *out = NULL;
    if (!table->definition->config.lake.keeps_history || table->past.origin != NULL ||
        !table->counters.lake_begun ||
        table->contents.by_id.count + 1 == table->counters.next_partition_id)
        return 0;
    return take_moment(table, NULL, out, err);
}

int bfs_recall_begin_search(struct bfs_table *table, const struct bfs_recall_search *search,
                            struct bfs_recall **out, struct bfs_err *err)
{
    *out = NULL;
    int rc = bfs_lake_expired(table) != 0;
    if (rc > 0 && search->filter != NULL && !search->has_live_partitions)
        rc = bfs_gone_periods_admit(table->definition, table->counters.newest_gone_period,
                                    search->filter, err);
    return rc <= 0 ? rc : take_moment(table, search, out, err);
}

void bfs_recall_free(struct bfs_recall *recall)
{
    if (recall == NULL)
        return;
    bfs_reborn_rows_free(&recall->reborn);
    bfs_outline_free(&recall->found);
    bfs_loose_pieces_free(&recall->pieces);
    bfs_buffer_free(&recall->name);
    free(recall->matches.items);
    bfs_evaluator_free(&recall->evaluator);
    bfs_wanted_buckets_free(&recall->buckets);
    bfs_pruner_free(recall->pruner);
    bfs_buffer_free(&recall->dropped);
    free(recall->deleted.items);
    free(recall->live_ids.items);
    bfs_definition_release(recall->definition);
    free(recall);
}

struct bfs_definition *bfs_recall_definition(const struct bfs_recall *recall)
{
    return recall->definition;
}

bool bfs_recall_is_gone(const struct bfs_recall *recall, uint64_t partition)
{
    const uint64_t *live = recall->live_ids.items;
    size_t place = BFS_LOWER_BOUND(recall->live_ids.count, live[at] < partition);
    return (partition & BFS_ADOPTED_PARTITION_BIT) != 0 ||
           (partition < recall->next_partition_id &&
            (place == recall->live_ids.count || live[place] != partition));
}

bool bfs_recall_may_want(const struct bfs_recall *recall, uint64_t partition)
{
    if (recall->search != NULL && recall->search->has_live_partitions &&
        partition < recall->next_partition_id)
        return true;
    return bfs_recall_is_gone(recall, partition);
}

static int name_partition(struct bfs_recall *recall, const struct bfs_batch *keys,
                          struct bfs_err *err)
{
    const struct bfs_partitioning *partitioning = &recall->definition->partitioning;
    int rc = 0;
    bfs_buffer_clear(&recall->name);
    for (size_t i = 0; rc == 0 && i < partitioning->count; i++) {
        size_t column = partitioning->keys[i].column;
        struct bfs_value value = bfs_column_get(&keys->columns[column], 0);
        if (i > 0)
            bfs_buffer_put_u8(&recall->name, '/');
        rc = bfs_partition_name_part(&keys->schema->fields[column], &value, &recall->name, err);
    }
    return rc == 0 && bfs_buffer_terminate(&recall->name) == NULL ? bfs_err_memory(err) : rc;
}

static bool is_dropped(const struct bfs_recall *recall)
{
    const char *names = recall->dropped.data;
    for (size_t at = 0; at < recall->dropped.size; at += strlen(names + at) + 1) {
        if (strcmp(names + at, recall->name.data) == 0)
            return true;
    }
    return false;
}

/* Sets `name`. Returns 1 unless the filter rules the partition out, or it has been dropped. */
static int consider(struct bfs_recall *recall, const struct bfs_batch *keys, struct bfs_err *err)
{
    int rc = recall->filter == NULL ? BFS_PRUNE_NOTHING
                                    : bfs_pruner_judge_partition(recall->pruner, keys, 1, err);
    if (rc != BFS_PRUNE_NOTHING)
        return BFS_MIN(rc, 0);
    rc = name_partition(recall, keys, err);
    return rc < 0 ? rc : !is_dropped(recall);
}

/* For a scan: whether the table's own partition of that name is all that answers. */
static bool is_only_stored(const struct bfs_recall *recall)
{
    return bfs_outline_has_partition(recall->stored, recall->name.data) &&
           !bfs_gone_periods_may_have(recall->definition, recall->newest_gone_period,
                                      bfs_buffer_slice(&recall->name));
}

/* Under the table's lock: whether the lake may have been sent rows of a reborn partition that are
 * later than the moment. The rows of a partition that has gone since cannot be looked at. */
static bool is_overtaken(const struct bfs_recall *recall)
{
    const struct bfs_table *table = recall->table;
    const struct bfs_contents *contents = &table->contents;
    if (table->counters.lake_offered_seq <= recall->seq)
        return false;
    for (const struct bfs_piece *piece = contents->newest;
         piece != NULL && piece->record.last_seq > recall->seq; piece = piece->older) {
        if (bfs_reborn_is_possible(table,
                                   bfs_contents_find_id(contents, piece->key.partition)->name))
            return true;
    }
    return table->counters.next_partition_id - contents->by_id.count !=
           recall->next_partition_id - recall->live_ids.count;
}

/* Once the lake's files are listed. Such rows have taken their keys out of the old partition's
 * files, and a scan would find those keys nowhere. */
static int check_listing(struct bfs_recall *recall, struct bfs_err *err)
{
    if (recall->has_checked_listing || recall->search != NULL ||
        recall->definition->primary_key.count == 0)
        return 0;
    recall->has_checked_listing = true;
    int rc = bfs_table_lock_to_read(recall->table, err);
    if (rc < 0)
        return rc;
    recall->has_failed = is_overtaken(recall);
    bfs_table_unlock(recall->table);
    if (!recall->has_failed)
        return 0;
    return bfs_err_set(err, -EAGAIN,
                       "the expired partitions of table '%s' have just changed; try again",
                       recall->definition->name);
}

int bfs_recall_enter_partition(struct bfs_recall *recall, uint64_t partition,
                               const struct bfs_batch *keys, struct bfs_err *err)
{
    const struct bfs_recall_search *search = recall->search;
    recall->partition = partition;
    recall->is_described = false;
    int rc = check_listing(recall, err);
    if (rc == 0)
        rc = consider(recall, keys, err);
    if (rc <= 0)
        return rc;
    if (search != NULL)
        return search->enter == NULL
                   ? 1
                   : search->enter(search->context, partition, recall->name.data, err);
    /* Adopted rows may be of the same partition as those that kept its id. */
    if (partition & BFS_ADOPTED_PARTITION_BIT)
        return !is_only_stored(recall);
    return 1;
}

int bfs_recall_judge_foreign(struct bfs_recall *recall, const struct bfs_batch *keys,
                             struct bfs_err *err)
{
    const struct bfs_recall_search *search = recall->search;
    int rc = consider(recall, keys, err);
    if (rc <= 0)
        return rc;
    if (search == NULL) {
        if (is_only_stored(recall))
            return BFS_RECALL_NEEDS_NOTHING;
        bool is_all_wanted = recall->deleted.count == 0 &&
                             !bfs_outline_has_partition(recall->stored, recall->name.data);
        return is_all_wanted ? BFS_RECALL_NEEDS_ROWS : BFS_RECALL_NEEDS_IDS;
    }
    if (!search->has_live_partitions && !recall->has_foreign_rows &&
        !bfs_gone_periods_may_have(recall->definition, recall->newest_gone_period,
                                   bfs_buffer_slice(&recall->name)))
        return BFS_RECALL_NEEDS_NOTHING;
    return search->take == NULL ? BFS_RECALL_NEEDS_ROWS : BFS_RECALL_NEEDS_IDS;
}

/* Where the lake's buckets are not the table's, a partition is taken to have had only one. */
int bfs_recall_enter_bucket(struct bfs_recall *recall, uint32_t bucket, uint32_t bucket_count,
                            struct bfs_err *err)
{
    const struct bfs_config *config = &recall->definition->config;
    bool are_alike = bfs_config_lake_format(config)->bucket_function == config->bucket_function;
    if (bucket == BFS_LAKE_NULL_BUCKET)
        bucket = 0; /* as NULL hashes */
    bool is_placed = bucket < bucket_count;
    recall->bucket = is_placed && are_alike ? bucket : 0;
    recall->bucket_count = is_placed && are_alike ? bucket_count : 1;
    if (!is_placed)
        return 1;
    int rc = bfs_wanted_buckets_turn(&recall->buckets, bucket_count, err);
    return rc < 0 ? rc : bfs_wanted_buckets_have(&recall->buckets, bucket);
}

static int find_matches(struct bfs_recall *recall, const struct bfs_batch *rows, const int64_t *ids,
                        struct bfs_err *err)
{
    bfs_row_list *matches = &recall->matches;
    matches->count = 0;
    if (!BFS_RESERVE(matches, rows->rows))
        return bfs_err_memory(err);
    bool is_gone =
        recall->reborn.pieces.pieces.count > 0 && bfs_recall_is_gone(recall, recall->partition);
    for (uint32_t row = 0; row < rows->rows; row++) {
        int rc = bfs_row_ranges_have(&recall->deleted, recall->partition, ids[row]);
        if (rc == 0 && is_gone)
            rc = bfs_reborn_rows_supersede(&recall->reborn, recall->name.data, rows, row, err);
        if (rc < 0)
            return rc;
        if (rc == 0)
            matches->items[matches->count++] = row;
    }
    if (recall->filter == NULL || matches->count == 0)
        return 0;
    return bfs_evaluate_filter(&recall->evaluator, recall->filter, rows, matches->items,
                               &matches->count, err);
}

static int keep_matches(struct bfs_recall *recall, const struct bfs_batch *rows,
                        struct bfs_err *err)
{
    struct bfs_outline *found = &recall->found;
    int rc = 0;
    if (!recall->is_described)
        rc = bfs_outline_open_partition(found, recall->name.data, recall->bucket_count, err);
    recall->is_described = true;
    if (rc == 0)
        rc = bfs_loose_pieces_add(&recall->pieces, rows, &recall->matches, &found->selection, err);
    return rc < 0 ? rc : bfs_outline_close_lane(found, recall->bucket, 0, err);
}

static int show_matches(struct bfs_recall *recall, const struct bfs_batch *rows, const int64_t *ids,
                        struct bfs_err *err)
{
    const struct bfs_recall_search *search = recall->search;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < recall->matches.count; i++) {
        uint32_t row = recall->matches.items[i];
        rc = search->take(search->context, recall->partition, ids[row], rows, row, err);
    }
    return rc;
}

int bfs_recall_take(struct bfs_recall *recall, const struct bfs_batch *rows, const int64_t *ids,
                    struct bfs_err *err)
{
    int rc = find_matches(recall, rows, ids, err);
    if (rc == 0 && recall->matches.count > 0)
        rc = recall->search != NULL ? show_matches(recall, rows, ids, err)
                                    : keep_matches(recall, rows, err);
    recall->has_failed = rc < 0;
    return rc;
}

static int init_pieces(struct bfs_recall *recall, const struct bfs_scan_request *request,
                       struct bfs_err *err)
{
    const struct bfs_schema *columns = recall->definition->schema;
    bool *is_tested = calloc(recall->definition->queryable->count, sizeof(*is_tested));
    struct bfs_schema *used = bfs_schema_create();
    int rc = is_tested == NULL || used == NULL ? bfs_err_memory(err) : 0;
    if (rc == 0 && request->filter != NULL)
        bfs_expression_mark_columns(request->filter, is_tested);
    for (size_t i = 0; rc == 0 && i < columns->count; i++) {
        if (is_tested[i] || bfs_schema_find_id(request->columns, columns->fields[i].id) >= 0)
            rc = bfs_schema_add(used, &columns->fields[i], err);
    }
    if (rc == 0)
        rc = bfs_loose_pieces_init(&recall->pieces, recall->table, used, err);
    bfs_schema_release(used);
    free(is_tested);
    return rc;
}

static int init_pruning(struct bfs_recall *recall, struct bfs_err *err)
{
    const struct bfs_definition *definition = recall->definition;
    const struct bfs_order *key = &definition->config.bucket_key;
    int function = bfs_config_lake_format(&definition->config)->bucket_function;
    int rc = bfs_pruner_create(recall->table, definition, recall->filter, &recall->pruner, err);
    if (rc < 0 ||
        !bfs_bucket_function_suits(function, definition->schema, key->columns, key->count))
        return rc;
    return bfs_wanted_buckets_find(&recall->buckets, definition, function, recall->filter, err);
}

static int read_lake(struct bfs_recall *recall, struct bfs_err *err)
{
    struct bfs_lake_hooks *lake = recall->table->store->lake;
    int rc = lake == NULL ? bfs_err_set(err, -EIO, "the store was opened without a warehouse")
                          : lake->recall(lake, recall->table, recall, err);
    if (rc >= 0 || rc == -ENOMEM || recall->has_failed)
        return rc;
    if (recall->search != NULL) {
        bfs_err_wrap(err, "nothing was changed, since rows that have expired into the lake may be "
                          "affected and it cannot be read");
        return -EIO;
    }
    bfs_err_wrap(err, "cannot read the expired partitions of table '%s' from its lake",
                 recall->definition->name);
    bfs_err_append(err, "; to do without them, set table.datalake.historical-partition.enabled to "
                        "false");
    return -EIO;
}

int bfs_recall_run(struct bfs_recall *recall, const struct bfs_scan_request *request,
                   struct bfs_outline *outline, struct bfs_err *err)
{
    int rc = request->filter == NULL
                 ? 1
                 : bfs_gone_periods_admit(recall->definition, recall->newest_gone_period,
                                          request->filter, err);
    if (rc <= 0)
        return rc;
    recall->stored = outline;
    recall->filter = request->filter;
    rc = init_pieces(recall, request, err);
    if (rc == 0 && recall->filter != NULL)
        rc = init_pruning(recall, err);
    if (rc == 0)
        rc = read_lake(recall, err);
    if (rc == 0)
        rc = check_listing(recall, err);
    if (rc == 0)
        rc = bfs_loose_pieces_finish(&recall->pieces, err);
    return rc < 0 ? rc : bfs_outline_absorb(outline, &recall->found, err);
}

int bfs_recall_run_search(struct bfs_recall *recall, struct bfs_err *err)
{
    recall->filter = recall->search->filter;
    int rc = recall->filter == NULL ? 0 : init_pruning(recall, err);
    return rc < 0 ? rc : read_lake(recall, err);
}
