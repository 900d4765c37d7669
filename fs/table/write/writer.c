/* One write is one commit. Its rows are gathered in a batch and logged as one record; if they
 * outgrow the batch, as a few bytes of compressed input can, they go through a stage. */
#include "fs/table/write/writer.h"

#include <inttypes.h>

#include "fs/table/upkeep/flusher.h"
#include "fs/table/write/intake.h"

enum {
    LARGEST_LOGGED_BYTES = 16 << 20,
    MAGIC_BYTES = 4,
};

struct bfs_writer {
    struct bfs_intake intake; /* its table is retained, and its partition's name owned */
    uint64_t partition_id;    /* or 0 for any */
    uint64_t rows_stored;
    uint64_t marked_rejects;
    int failure;
    struct bfs_err failure_reason;
};

/* Under the table's lock. */
static int check_partition(struct bfs_writer *writer, struct bfs_err *err)
{
    struct bfs_route_limit *limit = &writer->intake.limit;
    if (writer->partition_id == 0)
        return 0;
    const struct bfs_partition *partition =
        bfs_contents_find_id(&writer->intake.table->contents, writer->partition_id);
    if (partition == NULL || limit->bucket >= partition->bucket_count)
        return bfs_err_set(err, -ENOENT,
                           "the partition of this file has been dropped; write to the table's "
                           "_append, or make it again");
    if (limit->partition == NULL && (limit->partition = strdup(partition->name)) == NULL)
        return bfs_err_memory(err);
    return 0;
}

/* A first line is read by the columns under which it was begun. Its commit converts the rows. */
static bool must_wait(const struct bfs_intake *intake, const struct bfs_definition *definition)
{
    return intake->definition != NULL && intake->definition->schema != definition->schema &&
           bfs_schema_related(intake->definition->schema, definition->schema) &&
           bfs_parser_is_opening(intake->parser);
}

/* Takes in whatever has been altered since the last write. */
static int catch_up(struct bfs_writer *writer, struct bfs_err *err)
{
    struct bfs_table *table = writer->intake.table;
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    struct bfs_definition *definition = bfs_definition_retain(table->definition);
    rc = check_partition(writer, err);
    bfs_table_unlock(table);
    if (rc == 0 && definition != writer->intake.definition &&
        !must_wait(&writer->intake, definition))
        rc = bfs_intake_configure(&writer->intake, definition, err);
    bfs_definition_release(definition);
    return rc;
}

int bfs_writer_open(struct bfs_table *table, const struct bfs_writer_target *target,
                    struct bfs_writer **out, struct bfs_err *err)
{
    struct bfs_writer *writer = *out = calloc(1, sizeof(*writer));
    if (writer == NULL)
        return bfs_err_memory(err);
    writer->intake.table = bfs_table_retain(table);
    writer->intake.limit = (struct bfs_route_limit){ .has_bucket = target->has_bucket,
                                                     .bucket = target->bucket,
                                                     .shard = target->shard };
    writer->intake.form = target->form;
    writer->intake.only_adds = target->only_adds;
    writer->intake.skips_bad_rows = target->skips_bad_rows;
    writer->partition_id = target->partition_id;
    int rc = catch_up(writer, err);
    if (rc < 0) {
        bfs_writer_close(writer);
        *out = NULL;
    }
    return rc;
}

void bfs_writer_close(struct bfs_writer *writer)
{
    if (writer == NULL)
        return;
    free((char *)writer->intake.limit.partition);
    bfs_intake_free(&writer->intake);
    bfs_table_release(writer->intake.table);
    free(writer);
}

static int begin(struct bfs_writer *writer, struct bfs_err *err)
{
    int rc = bfs_flusher_wait_for_room(writer->intake.table->store->flusher, err);
    if (rc == 0)
        rc = catch_up(writer, err);
    return rc < 0 ? rc : bfs_intake_begin(&writer->intake, err);
}

/* Stores what was gathered. A failure lasts: a writer that went on after one would leave a gap, or
 * send the same rows again. */
static int conclude(struct bfs_writer *writer, int rc, struct bfs_err *err)
{
    struct bfs_intake *intake = &writer->intake;
    if (rc == 0)
        rc = bfs_intake_store(intake, err);
    if (rc == 0) {
        writer->rows_stored += intake->rows;
        rc = bfs_rejects_store(&intake->rejects, intake->table, err);
    }
    bfs_intake_end(intake);
    if (rc == 0 && intake->stopped)
        rc = bfs_err_set(err, -EINVAL, "%s", intake->stop_reason.text);
    if (rc < 0) {
        bfs_err_append(err, " (%" PRIu64 " %s stored before it)", writer->rows_stored,
                       writer->rows_stored == 1 ? "row was" : "rows were");
        writer->failure = rc;
        writer->failure_reason = *err;
    }
    return rc;
}

int bfs_writer_write(struct bfs_writer *writer, struct bfs_slice bytes, struct bfs_err *err)
{
    if (writer->failure < 0) {
        *err = writer->failure_reason;
        return writer->failure;
    }
    int rc = begin(writer, err);
    if (rc == 0)
        rc = bfs_intake_take(&writer->intake, bytes, LARGEST_LOGGED_BYTES, err);
    return conclude(writer, rc, err);
}

bool bfs_writer_has_tail(const struct bfs_writer *writer)
{
    return writer->failure == 0 && bfs_parser_has_tail(writer->intake.parser);
}

int bfs_writer_finish(struct bfs_writer *writer, bool killed, struct bfs_err *err)
{
    if (!bfs_writer_has_tail(writer))
        return 0;
    int rc = begin(writer, err);
    if (rc == 0)
        rc = bfs_intake_take_last(&writer->intake, killed, LARGEST_LOGGED_BYTES, err);
    return conclude(writer, rc, err);
}

static int take_marked(struct bfs_intake *intake, struct bfs_slice bytes,
                       enum bfs_writer_ending ending, struct bfs_err *err)
{
    /* The first bytes show whether it is compressed, before they can expand to much. */
    size_t first = BFS_MIN(bytes.size, MAGIC_BYTES);
    int rc = first == 0
                 ? 0
                 : bfs_intake_take(intake, (struct bfs_slice){ bytes.data, first }, SIZE_MAX, err);
    if (rc == 0 && bfs_parser_is_compressed(intake->parser))
        return bfs_err_set(err, -EINVAL,
                           "a compressed stream cannot be resumed; put zcat or zstdcat before it");
    if (rc == 0 && bytes.size > first)
        rc = bfs_intake_take(intake, (struct bfs_slice){ bytes.data + first, bytes.size - first },
                             SIZE_MAX, err);
    if (rc == 0 && ending != BFS_WRITER_GOES_ON)
        rc = bfs_intake_take_last(intake, ending == BFS_WRITER_IS_CUT, SIZE_MAX, err);
    return rc;
}

static int store_marked(struct bfs_intake *intake, struct bfs_writer_marks marks,
                        struct bfs_err *err)
{
    intake->rejects.mark = marks.rejects;
    intake->rejects.count = marks.rejects == NULL ? 0 : intake->rejects.count;
    int rc = bfs_rejects_store(&intake->rejects, intake->table, err);
    intake->limit.mark = intake->router.limit.mark = marks.rows;
    if (rc == 0 && marks.rows != NULL)
        rc = bfs_intake_store(intake, err);
    intake->limit.mark = intake->rejects.mark = NULL;
    return rc;
}

int bfs_writer_write_marked(struct bfs_writer *writer, struct bfs_slice bytes,
                            enum bfs_writer_ending ending, struct bfs_writer_marks marks,
                            struct bfs_err *err)
{
    struct bfs_intake *intake = &writer->intake;
    int rc = begin(writer, err);
    if (rc == 0)
        rc = take_marked(intake, bytes, ending, err);
    uint64_t rejects = marks.rejects == NULL ? 0 : intake->rejects.count;
    if (rc == 0)
        rc = store_marked(intake, marks, err);
    if (rc == 0)
        writer->marked_rejects += rejects;
    bfs_intake_end(intake);
    return rc == 0 && intake->stopped ? bfs_err_set(err, -EINVAL, "%s", intake->stop_reason.text)
                                      : rc;
}

struct bfs_parser_bearings bfs_writer_bearings(const struct bfs_writer *writer)
{
    return bfs_parser_bearings(writer->intake.parser);
}

uint64_t bfs_writer_marked_rejects(const struct bfs_writer *writer)
{
    return writer->marked_rejects;
}
