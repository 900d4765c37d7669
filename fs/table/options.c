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

    { .name = "input.on-error",
      .type = BFS_OPTION_CHOICE,
      .fallback = "fail",
      .choices = { "fail", "skip" },
      .offset = AT(on_error),
      .help = "At a bad row, fail the writer or go on. Either way the row is kept in _rejects." },
    { .name = "input.final-newline",
      .type = BFS_OPTION_CHOICE,
      .fallback = "optional",
      .choices = { "optional", "required" },
      .offset = AT(final_newline),
      .help = "Whether a last row without its newline is stored or rejected." },
    { .name = "input.unknown-fields",
      .type = BFS_OPTION_CHOICE,
      .fallback = "error",
      .choices = { "error", "ignore" },
      .offset = AT(input.unknown_fields),
      .help = "What to do with a field or header name that is no column." },
    { .name = "input.header",
      .type = BFS_OPTION_CHOICE,
      .fallback = "auto",
      .choices = { "auto", "present", "absent" },
      .offset = AT(input.header),
      .help = "Whether delimited input begins with the columns' names." },
    { .name = "input.empty-rows",
      .type = BFS_OPTION_CHOICE,
      .fallback = "skip",
      .choices = { "skip", "keep" },
      .offset = AT(input.empty_rows),
      .help = "Whether ,, under a header is a spreadsheet's empty row or a row of NULLs." },
    { .name = "input.delimiter",
      .type = BFS_OPTION_CHOICE,
      .fallback = "auto",
      .choices = { "auto", "comma", "semicolon", "tab", "pipe" },
      .offset = AT(input.delimiter),
      .help = "What separates the cells of delimited input." },
    { .name = "input.encoding",
      .type = BFS_OPTION_CHOICE,
      .fallback = "auto",
      .choices = { "auto", "utf-8", "utf-16le", "utf-16be", "latin-1", "windows-1252" },
      .offset = AT(input.encoding),
      .help = "The input's character encoding. auto tells UTF-8 from UTF-16." },
    { .name = "input.date-order",
      .type = BFS_OPTION_CHOICE,
      .fallback = "auto",
      .choices = { "auto", "dmy", "mdy" },
      .offset = AT(input.date_order),
      .help = "How to read a date such as 03/04/2015." },
    { .name = "input.decimal-mark",
      .type = BFS_OPTION_CHOICE,
      .fallback = "auto",
      .choices = { "auto", "point", "comma" },
      .offset = AT(input.decimal_mark),
      .help = "How to read a number such as 1,234." },
    { .name = "input.epoch-unit",
      .type = BFS_OPTION_CHOICE,
      .fallback = "auto",
      .choices = { "auto", "s", "ms", "us", "ns" },
      .offset = AT(input.epoch_unit),
      .help = "The unit of a timestamp that is given as a number." },
    { .name = "input.null-values",
      .type = BFS_OPTION_TEXT,
      .fallback = "",
      .offset = AT(input.null_values),
      .help = "The words that mean NULL, between commas, in place of NA, N/A, NULL and \\N." },
    { .name = "input.rejects.max-size",
      .type = BFS_OPTION_SIZE,
      .fallback = "16M",
      .min = 64 << 10,
      .max = 256 << 20,
      .offset = AT(rejects_max_bytes),
      .help = "How large _rejects may grow. The oldest rows are dropped, and counted." },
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
