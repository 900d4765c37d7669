/* The input field _change_type, which marks a row of a changelog. */
#pragma once

#include "layout/base/error.h"

#define BFS_CHANGE_TYPE_FIELD "_change_type"

enum bfs_change_type {
    BFS_INSERT,        /* +I, +A, or no such field */
    BFS_UPDATE_AFTER,  /* +U */
    BFS_UPDATE_BEFORE, /* -U */
    BFS_DELETE,        /* -D */
};

static inline bool bfs_change_type_removes(unsigned type)
{
    return type >= BFS_UPDATE_BEFORE;
}

static inline int bfs_change_type_parse(struct bfs_slice text, enum bfs_change_type *out,
                                        struct bfs_err *err)
{
    static const char *const spellings[] = { "+I", "+U", "-U", "-D" };
    text = bfs_slice_trim(text);
    for (*out = BFS_DELETE; *out > BFS_INSERT; (*out)--) {
        if (bfs_slice_is_word(text, spellings[*out]))
            return 0;
    }
    if (text.size == 0 || bfs_slice_is_word(text, "+I") || bfs_slice_is_word(text, "+A"))
        return 0;
    return bfs_err_set(err, -EINVAL, BFS_CHANGE_TYPE_FIELD " is '%s'; give +I, -U, +U or -D",
                       bfs_show(text).text);
}

/* The other columns that _changelog adds. Input passes over them, so it can be piped to a table. */
static inline bool bfs_change_is_annotation(struct bfs_slice name)
{
    return bfs_slice_is_word(name, "_partition") || bfs_slice_is_word(name, "_bucket") ||
           bfs_slice_is_word(name, "_log_offset") || bfs_slice_is_word(name, "_commit_timestamp");
}
