/* Only the latest % is ever tried again, so a match costs at most text times pattern. */
#include "layout/expression/like.h"

#include "layout/base/utf8.h"

static bool is_escape(struct bfs_slice pattern, size_t at, char escape)
{
    return escape != 0 && pattern.data[at] == escape && at + 1 < pattern.size;
}

static bool is_any_run(struct bfs_slice pattern, size_t at, char escape)
{
    return at < pattern.size && pattern.data[at] == '%' && !is_escape(pattern, at, escape);
}

/* A byte that is not UTF-8 counts as a character. */
static size_t after_character(struct bfs_slice text, size_t at)
{
    if ((unsigned char)text.data[at] < 0x80)
        return at + 1;
    size_t size = bfs_utf8_character_size((struct bfs_slice){ text.data + at, text.size - at });
    return at + (size == 0 ? 1 : size);
}

/* Steps past one byte of the pattern, or one _, if the text has it. */
static bool step(struct bfs_slice text, size_t *in_text, struct bfs_slice pattern,
                 size_t *in_pattern, char escape)
{
    if (*in_pattern == pattern.size)
        return false;
    if (is_escape(pattern, *in_pattern, escape)) {
        ++*in_pattern;
    } else if (pattern.data[*in_pattern] == '_') {
        ++*in_pattern;
        *in_text = after_character(text, *in_text);
        return true;
    }
    return pattern.data[(*in_pattern)++] == text.data[(*in_text)++];
}

bool bfs_like_matches(struct bfs_slice text, struct bfs_slice pattern, char escape)
{
    size_t in_text = 0;
    size_t in_pattern = 0;
    size_t run_end = 0;
    size_t after_run = 0; /* in the pattern; 0 before the first % */
    while (in_text < text.size) {
        if (is_any_run(pattern, in_pattern, escape)) {
            after_run = ++in_pattern;
            run_end = in_text;
            if (after_run == pattern.size)
                return true;
        } else if (!step(text, &in_text, pattern, &in_pattern, escape)) {
            if (after_run == 0)
                return false;
            in_text = run_end = after_character(text, run_end);
            in_pattern = after_run;
        }
    }
    while (is_any_run(pattern, in_pattern, escape))
        in_pattern++;
    return in_pattern == pattern.size;
}

struct bfs_slice bfs_like_prefix(struct bfs_slice pattern, char escape)
{
    size_t size = 0;
    while (size < pattern.size && pattern.data[size] != '%' && pattern.data[size] != '_' &&
           !is_escape(pattern, size, escape))
        size++;
    return (struct bfs_slice){ pattern.data, size };
}
