/* Use these in place of jansson's own loads and dumps, which pass over some failed allocations:
 * its parser then overruns a buffer, and its printer leaves out a key. */
#pragma once

#include <jansson.h>

#include "layout/base/slice.h"

/* NULL on failure, which *fault explains, unless that is NULL. */
json_t *bfs_json_load(struct bfs_slice text, size_t flags, json_error_t *fault);

static inline bool bfs_json_lacked_memory(const json_error_t *fault)
{
    return json_error_code(fault) == json_error_out_of_memory;
}

/* The caller frees it. NULL when memory ran out. */
char *bfs_json_dump(const json_t *value, size_t flags);
