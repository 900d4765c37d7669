/* A keyed partition that has expired can be made again, and the store then knows nothing of the
 * keys that the lake has under that name. So a round that brings the new partition rows takes their
 * keys out of the old one's files. The other old rows stay, with their ids, and get the new bucket
 * count. Old and new rows are sorted together, so neither need fit in memory. */
#include "fs/service/tier/placement.h"
#include "fs/service/tier/steps.h"

struct rebirth {
    struct bfs_proposal *proposal;
    const struct bfs_delta *delta;
    const struct bfs_scan_part *first_part; /* of the new partition */
    struct bfs_own_files old_files;

    struct bfs_placement placement;
    uint64_t old_rows;
    uint64_t kept_rows;
};

static int rank(struct bfs_placement *placement, const struct bfs_batch *rows, struct bfs_err *err)
{
    int rc = bfs_placement_find_buckets(placement, rows, err);
    return rc < 0 ? rc
                  : bfs_ranked_add(&placement->ranked, rows,
                                   (const int64_t *)placement->buckets.items, err);
}

/* Each stands as a tombstone that sorts before any old row of its key. */
static int rank_new_rows(struct rebirth *rebirth, struct bfs_err *err)
{
    const bfs_scan_parts *parts = &rebirth->delta->parts;
    struct bfs_placement *placement = &rebirth->placement;
    struct bfs_column *extra = placement->rows.columns + placement->link->shape.schema->count;
    struct bfs_scan *fork = NULL;
    int rc = bfs_scan_fork(rebirth->delta->scan, &fork, err);
    for (const struct bfs_scan_part *part = rebirth->first_part;
         rc == 0 && part < parts->items + parts->count &&
         part->partition == rebirth->first_part->partition;
         part++) {
        if ((rc = bfs_placement_read(placement, fork, part, err)) <= 0)
            continue;
        for (size_t row = 0; row < placement->rows.rows; row++) {
            extra[BFS_LAKE_SEQUENCE].integers[row] = -1;
            extra[BFS_LAKE_IS_TOMBSTONE].integers[row] = 1;
        }
        rc = rank(placement, &placement->rows, err);
    }
    bfs_scan_close(fork);
    return rc;
}

/* A row that the delta deletes becomes a tombstone too. */
static int rank_old_rows(void *context, struct bfs_batch *rows, struct bfs_err *err)
{
    struct rebirth *rebirth = context;
    struct bfs_column *extra = rows->columns + rebirth->placement.link->shape.schema->count;
    for (size_t row = 0; row < rows->rows; row++)
        extra[BFS_LAKE_IS_TOMBSTONE].integers[row] =
            bfs_delta_is_dead(rebirth->delta, rebirth->old_files.items->name.partition,
                              extra[BFS_LAKE_ROW_ID].integers[row]);
    rebirth->old_rows += rows->rows;
    return rank(&rebirth->placement, rows, err);
}

static int count_kept(void *context, struct bfs_batch *rows, struct bfs_err *err)
{
    (void)err;
    ((struct rebirth *)context)->kept_rows += rows->rows;
    return 0;
}

/* Gives the sink the old rows that stay. */
static int sift(struct rebirth *rebirth, bfs_rows_sink *sink, void *context, struct bfs_err *err)
{
    struct bfs_placement *placement = &rebirth->placement;
    const struct bfs_link *link = rebirth->proposal->link;
    int rc =
        bfs_placement_init(placement, rebirth->proposal, rebirth->delta, rebirth->first_part, err);
    placement->output.partition = rebirth->old_files.items->name.partition;
    if (rc == 0)
        rc = bfs_ranked_init(&placement->ranked, link, BFS_RANK_BEFORE_KEY_AND_SEQUENCE, err);
    if (rc == 0)
        rc = rank_new_rows(rebirth, err);
    if (rc == 0)
        rc = bfs_read_live_rows(link, rebirth->old_files, rank_old_rows, rebirth, err);
    if (rc == 0)
        rc = bfs_ranked_drain_firsts(&placement->ranked, link, sink, context, err);
    return bfs_placement_end(placement, rc, err);
}

int bfs_propose_rebirth(struct bfs_proposal *proposal, const struct bfs_delta *delta,
                        const struct bfs_scan_part *first_part, struct bfs_own_files old_files,
                        struct bfs_err *err)
{
    struct rebirth rebirth = { proposal, delta, first_part, .old_files = old_files };
    bool keeps_count = !proposal->link->format->needs_bucket_count ||
                       old_files.items->file->bucket_count == first_part->bucket_count;
    int rc = keeps_count ? sift(&rebirth, count_kept, &rebirth, err) : 0;
    if (rc < 0 || (keeps_count && rebirth.kept_rows == rebirth.old_rows))
        return rc;
    rc = sift(&rebirth, bfs_placement_put_sorted, &rebirth.placement, err);
    return rc < 0 ? rc : bfs_proposal_remove_own(proposal, old_files, err);
}
