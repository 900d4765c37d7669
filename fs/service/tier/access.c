#include "fs/service/tier/access.h"

#include "fs/service/remote/rest_catalog.h"
#include "fs/service/remote/s3.h"

static const char *if_given(const char *text)
{
    return text[0] == '\0' ? NULL : text;
}

static int open_catalog(struct bfs_lake_access *access, const struct bfs_tiering_options *options,
                        struct bfs_err *err)
{
    struct bfs_rest_options rest = { if_given(options->catalog), if_given(options->catalog_prefix),
                                     if_given(options->catalog_token_file) };
    if (rest.url == NULL && (rest.prefix != NULL || rest.token_file != NULL))
        return bfs_err_set(err, -EINVAL, "mount option %s needs catalog=URL beside it",
                           rest.prefix != NULL ? "catalog.prefix" : "catalog.token-file");
    int rc = rest.url == NULL ? 0 : bfs_rest_catalog_open(&rest, &access->catalog, err);
    if (rc < 0)
        bfs_err_wrap(err, "mount option catalog");
    return rc;
}

int bfs_lake_access_open(struct bfs_lake_access *access, const struct bfs_tiering_options *options,
                         struct bfs_err *err)
{
    int rc = bfs_lake_access_is_s3(options->warehouse)
                 ? bfs_warehouse_open_s3(options->warehouse, options->scratch_folder,
                                         &access->warehouse, err)
                 : bfs_warehouse_open_folder(options->warehouse, &access->warehouse, err);
    if (rc < 0)
        bfs_err_wrap(err, "mount option warehouse");
    return rc < 0 ? rc : open_catalog(access, options, err);
}

void bfs_lake_access_stop(struct bfs_lake_access *access)
{
    atomic_store(&access->is_stopping, true);
    if (access->warehouse->operations->interrupt != NULL)
        access->warehouse->operations->interrupt(access->warehouse);
    if (access->catalog != NULL)
        bfs_rest_catalog_interrupt(access->catalog);
}

void bfs_lake_access_close(struct bfs_lake_access *access)
{
    if (access->catalog != NULL)
        access->catalog->operations->close(access->catalog);
    if (access->warehouse != NULL)
        access->warehouse->operations->close(access->warehouse);
}
