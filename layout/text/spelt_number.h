/* Numbers with a decimal comma or with their digits in groups, rewritten for number.h. */
#pragma once

#include "layout/base/slice.h"
#include "layout/text/input.h"
#include "layout/text/verdict.h"

/* The decimal mark. One that is only presumed does not settle what could be read either way. */
enum bfs_marks {
    BFS_MARKS_POINT_PRESUMED,
    BFS_MARKS_POINT,
    BFS_MARKS_COMMA_PRESUMED,
    BFS_MARKS_COMMA,
};

struct bfs_spelt_number {
    char plain[512];
    size_t size;
    char separator; /* between its groups of digits, or 0; any kind of space is ' ' */
};

static inline enum bfs_marks bfs_spelt_number_marks(const struct bfs_input_options *options,
                                                    char delimiter, bool quoted)
{
    if (options->decimal_mark == BFS_DECIMAL_MARK_POINT || (delimiter == 0 && !quoted))
        return BFS_MARKS_POINT;
    if (options->decimal_mark == BFS_DECIMAL_MARK_COMMA)
        return BFS_MARKS_COMMA;
    return delimiter == ';' ? BFS_MARKS_COMMA_PRESUMED : BFS_MARKS_POINT_PRESUMED;
}

/* Whether text means what number.h takes it for, if that takes it at all. */
static inline bool bfs_spelt_number_may_be_plain(struct bfs_slice text, enum bfs_marks marks)
{
    return marks <= BFS_MARKS_POINT || text.size == 0 || memchr(text.data, '.', text.size) == NULL;
}

/* Judges only the marks; what follows the digits is left to number.h. whole says that the column
 * holds integers, where 1,000 is not presumed to be 1. */
enum bfs_verdict bfs_spelt_number_read(struct bfs_slice text, enum bfs_marks marks, bool whole,
                                       struct bfs_spelt_number *out);
