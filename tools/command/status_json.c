/* A census as one JSON object. docs/command.md lists its keys, and scripts depend on them. */
#include <inttypes.h>

#include "tools/command/status.h"
#include "tools/command/terminal.h"

static void put_key(struct bfs_buffer *out, const char *key)
{
    bool is_first = out->size > 0 && out->data[out->size - 1] == '{';
    bfs_buffer_printf(out, "%s\"%s\":", is_first ? "" : ",", key);
}

static void put_figure(struct bfs_buffer *out, const char *key, uint64_t figure)
{
    put_key(out, key);
    bfs_buffer_printf(out, "%" PRIu64, figure);
}

static void put_raw(struct bfs_buffer *out, const char *key, const char *json)
{
    put_key(out, key);
    bfs_buffer_put_text(out, json);
}

/* An empty one is null. */
static void put_text(struct bfs_buffer *out, const char *key, struct bfs_slice text)
{
    put_raw(out, key, text.size == 0 ? "null" : "");
    if (text.size > 0)
        bfs_terminal_quote_json(text, out);
}

static void begin_item(struct bfs_buffer *out, size_t index)
{
    bfs_buffer_put_text(out, index == 0 ? "{" : ",{");
}

static void put_partition(const struct bfs_census *census,
                          const struct bfs_census_partition *partition, struct bfs_buffer *out)
{
    put_text(out, "name", partition->name);
    put_figure(out, "rows", partition->rows);
    put_figure(out, "bytes", partition->bytes);
    put_figure(out, "bucket_count", partition->bucket_count);
    put_key(out, "skew");
    bfs_buffer_printf(out, "%.2f", bfs_census_skew(partition));
    put_raw(out, "buckets", "[");
    for (size_t i = 0; i < partition->filled_count; i++) {
        const struct bfs_census_bucket *bucket = &census->filled.items[partition->first_filled + i];
        begin_item(out, i);
        put_figure(out, "bucket", bucket->number);
        put_figure(out, "rows", bucket->rows);
        put_figure(out, "bytes", bucket->bytes);
        bfs_buffer_put_u8(out, '}');
    }
    bfs_buffer_put_u8(out, ']');
}

static void put_partitions(const struct bfs_census *census, struct bfs_buffer *out)
{
    put_raw(out, "partitions", "[");
    for (size_t i = 0; i < census->partitions.count; i++) {
        begin_item(out, i);
        put_partition(census, &census->partitions.items[i], out);
        bfs_buffer_put_u8(out, '}');
    }
    bfs_buffer_put_u8(out, ']');
}

static void put_consumers(const struct bfs_census *census, struct bfs_buffer *out)
{
    put_raw(out, "consumers", "[");
    for (size_t i = 0; i < census->consumers.count; i++) {
        const struct bfs_census_consumer *consumer = &census->consumers.items[i];
        begin_item(out, i);
        put_text(out, "name", bfs_slice_of(consumer->name));
        put_figure(out, "lag_rows", consumer->lag_rows);
        put_figure(out, "lost_rows", consumer->lost_rows);
        bfs_buffer_put_u8(out, '}');
    }
    bfs_buffer_put_u8(out, ']');
}

static void put_lake(const struct bfs_census *census, struct bfs_buffer *out)
{
    struct bfs_slice format = bfs_census_text(census, "lake.format");
    put_raw(out, "lake", format.size == 0 ? "null" : "{");
    if (format.size == 0)
        return;
    put_text(out, "format", format);
    put_text(out, "location", bfs_census_text(census, "lake.location"));
    put_figure(out, "lag_rows", bfs_census_figure(census, "lake.lag_rows"));
    put_text(out, "last_commit", bfs_census_text(census, "lake.last_commit"));
    put_text(out, "error", bfs_census_text(census, "lake.error"));
    bfs_buffer_put_u8(out, '}');
}

static void put_advice(const struct bfs_census *census, struct bfs_buffer *out)
{
    uint64_t advised = bfs_census_figure(census, "advice.bucket.num");
    if (advised > 0)
        put_figure(out, "advised_bucket_count", advised);
    else
        put_raw(out, "advised_bucket_count", "null");
    put_raw(out, "advice", "[");
    for (size_t i = 0; i < census->advice.count; i++) {
        begin_item(out, i);
        put_text(out, "topic", bfs_slice_of(census->advice.items[i].topic));
        put_text(out, "text", bfs_slice_of(census->advice.items[i].sentence.text));
        bfs_buffer_put_u8(out, '}');
    }
    bfs_buffer_put_u8(out, ']');
}

void bfs_census_print_json(const struct bfs_census *census, struct bfs_buffer *out)
{
    bfs_buffer_put_u8(out, '{');
    put_text(out, "name", bfs_slice_of(census->name));
    put_figure(out, "rows", census->rows);
    put_figure(out, "bytes", census->bytes);
    put_figure(out, "files", bfs_census_figure(census, "files"));
    put_figure(out, "deleted_rows", bfs_census_figure(census, "deleted.rows"));
    put_figure(out, "rejects", bfs_census_figure(census, "rejects"));
    put_consumers(census, out);
    put_lake(census, out);
    put_advice(census, out);
    put_partitions(census, out);
    bfs_buffer_put_u8(out, '}');
}
