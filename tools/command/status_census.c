/* Reads a table's figures from its _status, _buckets, options and consumers. None of those prints a
 * row or changes anything when read. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "layout/base/io.h"
#include "layout/base/units.h"
#include "tools/command/status.h"

enum {
    READ_BYTES = 128 << 10
};

static int read_to_end(int fd, struct bfs_buffer *out)
{
    for (;;) {
        char *room = bfs_buffer_reserve(out, READ_BYTES);
        if (room == NULL)
            return -ENOMEM;
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, room, READ_BYTES));
        if (size <= 0)
            return size < 0 ? -errno : 0;
        out->size += (size_t)size;
    }
}

int bfs_census_read_file(int folder, const char *path, struct bfs_buffer *out, struct bfs_err *err)
{
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    int rc = fd < 0 ? -errno : read_to_end(fd, out);
    bfs_io_close(fd);
    return rc < 0 ? bfs_err_system(err, rc, "cannot read %s", path) : 0;
}

static struct bfs_slice find_value(const struct bfs_buffer *lines, const char *key)
{
    struct bfs_slice rest = bfs_buffer_slice(lines);
    struct bfs_slice line;
    while (rest.size > 0 && bfs_slice_split(&rest, '\n', &line)) {
        struct bfs_slice found;
        if (bfs_slice_split(&line, ' ', &found) && bfs_slice_is_word(found, key))
            return line;
    }
    return bfs_slice_of("");
}

static uint64_t find_figure(const struct bfs_buffer *lines, const char *key)
{
    int64_t figure;
    return bfs_units_integer(find_value(lines, key), &figure) ? (uint64_t)figure : 0;
}

struct bfs_slice bfs_census_text(const struct bfs_census *census, const char *key)
{
    return find_value(&census->status, key);
}

uint64_t bfs_census_figure(const struct bfs_census *census, const char *key)
{
    return find_figure(&census->status, key);
}

bool bfs_census_is_partitioned(const struct bfs_census *census)
{
    return census->partitions.count != 1 || census->partitions.items[0].name.size > 0;
}

double bfs_census_skew(const struct bfs_census_partition *partition)
{
    if (partition->rows == 0)
        return 0;
    return (double)partition->fullest_rows * (double)partition->bucket_count /
           (double)partition->rows;
}

/* A partition's lines begin with that of its bucket 0. */
static int add_line(struct bfs_census *census, struct bfs_slice line, struct bfs_err *err)
{
    struct bfs_census_partition fresh = { .first_filled = census->filled.count };
    struct bfs_census_bucket bucket;
    if (!bfs_slice_split(&line, '\t', &fresh.name) ||
        !bfs_units_take_count(&line, '\t', &fresh.bucket_count) ||
        !bfs_units_take_count(&line, '\t', &bucket.number) ||
        !bfs_units_take_count(&line, '\t', &bucket.rows) ||
        !bfs_units_take_count(&line, '\t', &bucket.bytes) ||
        (bucket.number > 0 && census->partitions.count == 0))
        return bfs_err_set(err, -EPROTO,
                           "_buckets has a line that this command cannot read; use the same "
                           "version of bucketfs as the mount");
    if (bucket.number == 0 && !BFS_PUSH(&census->partitions, fresh))
        return bfs_err_memory(err);
    if (bucket.rows > 0 && !BFS_PUSH(&census->filled, bucket))
        return bfs_err_memory(err);

    struct bfs_census_partition *partition =
        &census->partitions.items[census->partitions.count - 1];
    partition->rows += bucket.rows;
    partition->bytes += bucket.bytes;
    partition->fullest_rows = BFS_MAX(partition->fullest_rows, bucket.rows);
    partition->filled_count += bucket.rows > 0;
    census->rows += bucket.rows;
    census->bytes += bucket.bytes;
    return 0;
}

static int read_buckets(int folder, struct bfs_census *census, struct bfs_err *err)
{
    int rc = bfs_census_read_file(folder, "_buckets", &census->buckets, err);
    if (rc < 0)
        return rc;
    struct bfs_slice rest = bfs_buffer_slice(&census->buckets);
    struct bfs_slice line;
    bfs_slice_split(&rest, '\n', &line); /* the header */
    while (rc == 0 && bfs_slice_split(&rest, '\n', &line))
        rc = add_line(census, line, err);
    return rc;
}

/* One that was removed a moment ago is left out. */
static int add_consumer(int folder, const char *name, struct bfs_census *census,
                        struct bfs_err *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "_consumers/%s/lag", name);
    struct bfs_buffer lag = { 0 };
    int rc = bfs_census_read_file(folder, path, &lag, err);
    if (rc == 0) {
        struct bfs_census_consumer consumer = { strdup(name), find_figure(&lag, "rows"),
                                                find_figure(&lag, "lost") };
        if (consumer.name == NULL || !BFS_PUSH(&census->consumers, consumer)) {
            free(consumer.name);
            rc = bfs_err_memory(err);
        }
    }
    bfs_buffer_free(&lag);
    return rc == -ENOENT ? 0 : rc;
}

static int read_consumers(int folder, struct bfs_census *census, struct bfs_err *err)
{
    struct dirent **entries;
    int count = scandirat(folder, "_consumers", &entries, NULL, alphasort);
    if (count < 0)
        return bfs_err_system(err, -errno, "cannot list _consumers");
    int rc = 0;
    for (int i = 0; i < count; i++) {
        if (rc == 0 && entries[i]->d_name[0] != '.')
            rc = add_consumer(folder, entries[i]->d_name, census, err);
        free(entries[i]);
    }
    free(entries);
    return rc;
}

int bfs_census_take(int folder, const char *name, struct bfs_census *out, struct bfs_err *err)
{
    *out = (struct bfs_census){ .name = name };
    int rc = bfs_census_read_file(folder, "_status", &out->status, err);
    if (rc == 0)
        rc = read_buckets(folder, out, err);
    if (rc == 0)
        rc = bfs_census_read_file(folder, "_options/bucket.num", &out->bucket_num, err);
    if (rc == 0)
        rc = bfs_census_read_file(folder, "_options/bucket.key", &out->bucket_key, err);
    return rc < 0 ? rc : read_consumers(folder, out, err);
}

void bfs_census_free(struct bfs_census *census)
{
    for (size_t i = 0; i < census->consumers.count; i++)
        free(census->consumers.items[i].name);
    free(census->consumers.items);
    free(census->partitions.items);
    free(census->filled.items);
    free(census->advice.items);
    bfs_buffer_free(&census->status);
    bfs_buffer_free(&census->buckets);
    bfs_buffer_free(&census->bucket_num);
    bfs_buffer_free(&census->bucket_key);
}
