#include "fs/table/options.h"

#include <stddef.h>

#include "layout/base/array.h"
#include "layout/base/suggest.h"

#define AT(member) offsetof(struct bfs_config, member)

static const struct bfs_option options[] = {
    { .name = "bucket.num",
      .aliases = { "bucket", "shards" },
      .type = BFS_OPTION_INTEGER,
      .fallback = "1",
      .min = INT32_MIN, /* the real range depends on the mount: see rules.c */
      .max = INT32_MAX,
      .offset = AT(bucket_count),
      .help = "Buckets in each new partition; existing partitions keep their count." },
    { .name = "bucket.key",
      .aliases = { "bucket-key" },
      .type = BFS_OPTION_COLUMNS,
      .fallback = "",
      .fixed = true,
      .offset = AT(bucket_key),
      .help = "The columns whose hash chooses a row's bucket." },
    { .name = "bucket.function",
      .type = BFS_OPTION_CHOICE,
      .fallback = "xxh3",
      .choices = { "xxh3" },
      .fixed = true,
      .offset = AT(bucket_function),
      .help = "The hash of bucket.key." },
    { .name = "client.writer.bucket.no-key-assigner",
      .type = BFS_OPTION_CHOICE,
      .fallback = "sticky",
      .choices = { "sticky", "round_robin" },
      .offset = AT(assigner),
      .help = "Without a bucket.key: the next bucket for each write, or for each row." },
    { .name = "format",
      .type = BFS_OPTION_CHOICE,
      .fallback = "jsonl",
      .choices = { "jsonl", "csv", "text" },
      .offset = AT(format),
      .help = "How bucket files are printed. A text table also takes its lines verbatim." },
};

const struct bfs_option *bfs_option_at(size_t index)
{
    return index < BFS_COUNT(options) ? &options[index] : NULL;
}

static bool is_called(const struct bfs_option *option, const char *name)
{
    for (size_t i = 0; i < BFS_COUNT(option->aliases) && option->aliases[i] != NULL; i++) {
        if (strcmp(option->aliases[i], name) == 0)
            return true;
    }
    return strcmp(option->name, name) == 0;
}

int bfs_option_find(const char *name, const struct bfs_option **out, struct bfs_err *err)
{
    struct bfs_suggestion suggestion = { .typed = bfs_slice_of(name) };
    for (size_t i = 0; i < BFS_COUNT(options); i++) {
        *out = &options[i];
        if (is_called(*out, name))
            return 0;
    }
    for (size_t i = 0; i < BFS_COUNT(options); i++)
        bfs_suggest_offer(&suggestion, options[i].name);
    *out = NULL;
    return bfs_err_set(err, -EINVAL, "there is no option '%s'; the nearest is '%s'",
                       bfs_show(suggestion.typed).text, suggestion.nearest);
}
