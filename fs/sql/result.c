#include "fs/sql/result.h"

#include <stdlib.h>

struct listing {
    struct bfs_result result;
    struct bfs_batch rows;
    bool handed_over;
};

static int listing_next(struct bfs_result *result, const struct bfs_batch **batch,
                        struct bfs_err *err)
{
    (void)err;
    struct listing *listing = (struct listing *)result;
    if (listing->handed_over)
        return 0;
    listing->handed_over = true;
    *batch = &listing->rows;
    return 1;
}

static void listing_close(struct bfs_result *result)
{
    struct listing *listing = (struct listing *)result;
    bfs_batch_free(&listing->rows);
    bfs_schema_release(result->schema);
    free(listing);
}

int bfs_result_listing(const struct bfs_result_column *columns, size_t count,
                       struct bfs_result **out, struct bfs_batch **rows, struct bfs_err *err)
{
    struct listing *listing = calloc(1, sizeof(*listing));
    if (listing == NULL)
        return bfs_err_memory(err);
    struct bfs_schema *schema = bfs_schema_create();
    listing->result = (struct bfs_result){ schema, listing_next, listing_close, false };

    int rc = schema == NULL ? bfs_err_memory(err) : 0;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        struct bfs_field field = { .name = columns[i].name, .type.kind = columns[i].kind };
        if (field.type.kind == BFS_TIMESTAMP_LTZ)
            field.type.precision = BFS_MAX_TIME_PRECISION;
        rc = bfs_schema_add(schema, &field, err);
    }
    if (rc == 0)
        rc = bfs_batch_init(&listing->rows, schema, err);
    if (rc < 0) {
        listing_close(&listing->result);
        return rc;
    }
    *out = &listing->result;
    *rows = &listing->rows;
    return 0;
}

void bfs_result_close(struct bfs_result *result)
{
    if (result != NULL)
        result->close(result);
}
