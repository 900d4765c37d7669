/* The functions of libcurl that are used, once it has been loaded. */
#pragma once

#define CURL_DISABLE_TYPECHECK /* its macros cannot stand for members */
#include <curl/curl.h>

#include "layout/base/error.h"

#define BFS_CURL_FUNCTIONS(each)                                                            \
    each(global_init) each(easy_init) each(easy_reset) each(easy_setopt) each(easy_perform) \
        each(easy_getinfo) each(easy_cleanup) each(easy_strerror) each(slist_append)        \
            each(slist_free_all)

#define BFS_CURL_MEMBER(name) __typeof__(curl_##name) *name; // NOLINT(bugprone-macro-parentheses)

struct bfs_curl {
    BFS_CURL_FUNCTIONS(BFS_CURL_MEMBER)
};

/* Any thread. The table lasts as long as the process. */
int bfs_curl_load(const struct bfs_curl **out, struct bfs_err *err);
