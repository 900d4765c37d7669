/* A scan walks its outline, and judges each partition, lane and piece as it comes to it. Of a piece
 * that passes, it decodes the filter's columns, and the others only if a row matches. */
#include "fs/table/scan.h"

#include "fs/table/scan_outline.h"
#include "fs/table/state.h"
#include "layout/expression/evaluate.h"

struct bfs_scan {
    struct bfs_piece_reader reader;    /* its table is retained */
    struct bfs_definition *definition; /* at the moment of opening */
    struct bfs_outline outline;
    struct bfs_scan_counts counts;

    /* The next of each to come to. */
    size_t partition;
    size_t lane;
    size_t piece;
    struct bfs_batch keys; /* of the partition that it is in */
    uint32_t bucket;       /* that it is in, or NO_BUCKET */

    struct bfs_expression *filter; /* these five are unused without one */
    struct bfs_pruner *pruner;
    struct bfs_batch tested;     /* the filter's columns */
    struct bfs_column *by_place; /* the same, borrowed, at their positions in `queryable` */
    struct bfs_evaluator evaluator;

    bfs_row_list matches; /* in the piece that it is at */
    struct bfs_batch batch;
};

#define NO_BUCKET UINT32_MAX

static bool has_same_columns(const struct bfs_schema *left, const struct bfs_schema *right)
{
    for (size_t i = 0; left->count == right->count && i < left->count; i++) {
        if (left->fields[i].id != right->fields[i].id ||
            !bfs_type_equal(left->fields[i].type, right->fields[i].type))
            return false;
    }
    return left->count == right->count;
}

static int take_moment(struct bfs_scan *scan, const struct bfs_definition *expected,
                       struct bfs_err *err)
{
    struct bfs_table *table = scan->reader.table;
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    scan->definition = bfs_definition_retain(table->definition);
    rc = bfs_outline_take(&scan->outline, &table->contents, err);
    bfs_table_unlock(table);
    if (rc == 0 && !has_same_columns(scan->definition->queryable, expected->queryable))
        return bfs_err_set(err, -EAGAIN, "the table's columns have just changed; try again");
    return rc;
}

static int prepare_filter(struct bfs_scan *scan, struct bfs_expression *filter, struct bfs_err *err)
{
    const struct bfs_schema *queryable = scan->definition->queryable;
    scan->filter = bfs_expression_retain(filter);
    scan->by_place = calloc(queryable->count, sizeof(*scan->by_place));
    bool *used = calloc(queryable->count, sizeof(*used));
    struct bfs_schema *schema = bfs_schema_create();
    int rc = scan->by_place == NULL || used == NULL || schema == NULL ? bfs_err_memory(err) : 0;
    if (rc == 0)
        bfs_expression_mark_columns(filter, used);
    for (size_t i = 0; rc == 0 && i < queryable->count; i++)
        rc = used[i] ? bfs_schema_add(schema, &queryable->fields[i], err) : 0;
    if (rc == 0)
        rc = bfs_batch_init(&scan->tested, schema, err);
    if (rc == 0)
        rc = bfs_pruner_create(scan->reader.table, scan->definition, filter, &scan->pruner, err);
    bfs_schema_release(schema);
    free(used);
    return rc;
}

int bfs_scan_open(struct bfs_table *table, const struct bfs_scan_request *request,
                  struct bfs_scan **out, struct bfs_err *err)
{
    struct bfs_scan *scan = *out = calloc(1, sizeof(*scan));
    if (scan == NULL)
        return bfs_err_memory(err);
    scan->reader.table = bfs_table_retain(table);
    int rc = take_moment(scan, request->definition, err);
    if (rc == 0)
        rc = bfs_batch_init(&scan->batch, request->columns, err);
    if (rc == 0)
        rc = bfs_batch_init(&scan->keys, scan->definition->queryable, err);
    if (rc == 0 && request->filter != NULL)
        rc = prepare_filter(scan, request->filter, err);
    if (rc < 0) {
        bfs_scan_close(scan);
        *out = NULL;
    }
    return rc;
}

/* Counts what came to a step. Returns whether the verdict was that step's. */
static bool tally(struct bfs_scan *scan, enum bfs_prune_step step, int verdict, bool is_new,
                  struct bfs_outline_span span)
{
    struct bfs_scan_tally *counts = &scan->counts.steps[step];
    counts->seen += is_new;
    counts->pieces_seen += span.end - span.first;
    counts->rows_seen += span.rows;
    if (verdict != (int)step)
        return false;
    counts->skipped += is_new;
    counts->pieces_skipped += span.end - span.first;
    counts->rows_skipped += span.rows;
    return true;
}

static int enter_partition(struct bfs_scan *scan, struct bfs_err *err)
{
    const struct bfs_outline_partition *partition =
        &scan->outline.partitions.items[scan->partition];
    const struct bfs_partitioning *partitioning = &scan->definition->partitioning;
    struct bfs_slice name = bfs_slice_of(scan->outline.names.data + partition->name_start);
    int rc =
        partitioning->count == 0 ? 0 : bfs_partition_parse(partitioning, name, &scan->keys, err);
    if (rc >= 0)
        rc = scan->filter == NULL ? BFS_PRUNE_NOTHING
                                  : bfs_pruner_judge_partition(scan->pruner, &scan->keys,
                                                               partition->bucket_count, err);
    if (rc < 0)
        return rc;
    scan->partition++;
    scan->bucket = NO_BUCKET;
    if (tally(scan, BFS_PRUNE_PARTITION, rc, true, partition->pieces)) {
        scan->lane = partition->lanes_end;
        scan->piece = partition->pieces.end;
    }
    return 0;
}

static int enter_lane(struct bfs_scan *scan, struct bfs_err *err)
{
    const struct bfs_outline_lane *lane = &scan->outline.lanes.items[scan->lane];
    int rc = scan->filter == NULL
                 ? BFS_PRUNE_NOTHING
                 : bfs_pruner_judge_lane(scan->pruner, lane->bucket, lane->shard, err);
    if (rc < 0)
        return rc;
    if (tally(scan, BFS_PRUNE_BUCKET, rc, lane->bucket != scan->bucket, lane->pieces) ||
        tally(scan, BFS_PRUNE_SHARD, rc, true, lane->pieces))
        scan->piece = lane->pieces.end;
    scan->lane++;
    scan->bucket = lane->bucket;
    return 0;
}

/* Returns 1 with scan->piece at the next piece whose partition and lane may match, or 0. */
static int find_piece(struct bfs_scan *scan, struct bfs_err *err)
{
    const struct bfs_outline *outline = &scan->outline;
    int rc = 0;
    while (rc == 0) {
        if (scan->lane > 0 && scan->piece < outline->lanes.items[scan->lane - 1].pieces.end)
            return 1;
        if (scan->partition > 0 &&
            scan->lane < outline->partitions.items[scan->partition - 1].lanes_end)
            rc = enter_lane(scan, err);
        else if (scan->partition < outline->partitions.count)
            rc = enter_partition(scan, err);
        else
            break;
    }
    return rc;
}

/* Derived keys are in no file, and come from the partition's name. */
static int fill_derived(const struct bfs_scan *scan, struct bfs_batch *batch, struct bfs_err *err)
{
    const struct bfs_schema *queryable = scan->definition->queryable;
    for (size_t i = scan->definition->schema->count; i < queryable->count; i++) {
        int position = bfs_schema_find_id(batch->schema, queryable->fields[i].id);
        struct bfs_value value = bfs_column_get(&scan->keys.columns[i], 0);
        for (size_t row = 0; position >= 0 && row < batch->rows; row++) {
            if (!bfs_column_set(&batch->columns[position], row, &value))
                return bfs_err_memory(err);
        }
    }
    return 0;
}

static int decode(struct bfs_scan *scan, const struct bfs_selected *selected,
                  struct bfs_batch *batch, struct bfs_err *err)
{
    batch->rows = 0;
    int rc = bfs_piece_read(&scan->reader, selected->piece, 0, selected->rows, batch, err);
    return rc < 0 ? rc : fill_derived(scan, batch, err);
}

static int keep_matches(struct bfs_scan *scan, const struct bfs_selected *selected,
                        struct bfs_err *err)
{
    int rc = decode(scan, selected, &scan->tested, err);
    if (rc < 0)
        return rc;
    /* The tested columns are in the same order as the queryable ones. */
    const struct bfs_field *fields = scan->definition->queryable->fields;
    for (size_t place = 0, i = 0; i < scan->tested.schema->count; place++) {
        if (fields[place].id == scan->tested.schema->fields[i].id)
            scan->by_place[place] = scan->tested.columns[i++];
    }
    struct bfs_batch view = { .columns = scan->by_place, .rows = scan->tested.rows };
    return bfs_evaluate_filter(&scan->evaluator, scan->filter, &view, scan->matches.items,
                               &scan->matches.count, err);
}

/* Sets scan->matches for the piece that the scan is at. */
static int match_piece(struct bfs_scan *scan, struct bfs_err *err)
{
    const struct bfs_selected *selected = &scan->outline.selection.pieces.items[scan->piece];
    struct bfs_outline_span span = { 0, 1, bfs_selected_shown_rows(selected) };
    scan->matches.count = 0;
    int rc = scan->filter == NULL || span.rows == 0
                 ? BFS_PRUNE_NOTHING
                 : bfs_pruner_judge_piece(scan->pruner, selected->piece, err);
    if (rc < 0)
        return rc;
    if (tally(scan, BFS_PRUNE_BOUNDS, rc, true, span) ||
        tally(scan, BFS_PRUNE_BLOOM, rc, true, span))
        return 0;

    rc = span.rows == 0 ? 0
                        : bfs_selected_list_shown(selected, &scan->reader, 0, selected->rows,
                                                  &scan->matches, err);
    if (rc == 0 && scan->filter != NULL && span.rows > 0)
        rc = keep_matches(scan, selected, err);
    if (rc < 0)
        return rc;
    struct bfs_scan_tally *last = &scan->counts.steps[BFS_PRUNE_NOTHING];
    last->seen = ++last->pieces_seen;
    last->skipped = last->pieces_skipped += scan->matches.count == 0;
    last->rows_seen += span.rows;
    last->rows_skipped += span.rows - scan->matches.count;
    return 0;
}

/* Returns 1 with the next piece that has matches, or 0. */
static int next_matches(struct bfs_scan *scan, const struct bfs_selected **selected,
                        struct bfs_err *err)
{
    do {
        int rc = find_piece(scan, err);
        if (rc <= 0)
            return rc;
        rc = match_piece(scan, err);
        if (rc < 0)
            return rc;
        *selected = &scan->outline.selection.pieces.items[scan->piece++];
    } while (scan->matches.count == 0);
    return 1;
}

int bfs_scan_next(struct bfs_scan *scan, const struct bfs_batch **batch, struct bfs_err *err)
{
    const struct bfs_selected *selected = NULL;
    *batch = &scan->batch;
    int rc = next_matches(scan, &selected, err);
    if (rc <= 0)
        return rc;
    rc = decode(scan, selected, &scan->batch, err);
    if (rc < 0) {
        scan->piece--;
        return rc;
    }
    bfs_batch_keep(&scan->batch, scan->matches.items, scan->matches.count);
    return 1;
}

struct bfs_piece *bfs_scan_piece(const struct bfs_scan *scan)
{
    return scan->outline.selection.pieces.items[scan->piece - 1].piece;
}

int bfs_scan_select(struct bfs_scan *scan, struct bfs_selection *out, struct bfs_err *err)
{
    const struct bfs_selected *selected = NULL;
    int rc;
    while ((rc = next_matches(scan, &selected, err)) > 0) {
        rc = bfs_selection_add_rows(out, selected, &scan->matches, &scan->reader, err);
        if (rc < 0)
            break;
    }
    return rc;
}

int bfs_scan_plan(struct bfs_scan *scan, struct bfs_err *err)
{
    int rc;
    while ((rc = find_piece(scan, err)) > 0)
        scan->piece++;
    return rc;
}

const struct bfs_scan_counts *bfs_scan_counts(const struct bfs_scan *scan)
{
    return &scan->counts;
}

void bfs_scan_close(struct bfs_scan *scan)
{
    if (scan == NULL)
        return;
    bfs_batch_free(&scan->batch);
    bfs_batch_free(&scan->tested);
    bfs_batch_free(&scan->keys);
    free(scan->matches.items);
    free(scan->by_place);
    bfs_evaluator_free(&scan->evaluator);
    bfs_pruner_free(scan->pruner);
    bfs_expression_release(scan->filter);
    bfs_outline_free(&scan->outline);
    bfs_piece_reader_free(&scan->reader);
    bfs_definition_release(scan->definition);
    bfs_table_release(scan->reader.table);
    free(scan);
}
