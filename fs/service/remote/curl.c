#include "fs/service/remote/curl.h"

#include <dlfcn.h>
#include <pthread.h>

static struct bfs_curl functions;
static bool is_loaded;
static struct bfs_err failure;

static void load(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    if (library == NULL)
        library = dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL);
    bool is_whole = library != NULL;
#define FIND(name) is_whole = is_whole && (functions.name = dlsym(library, "curl_" #name)) != NULL;
    BFS_CURL_FUNCTIONS(FIND)
#undef FIND
    if (!is_whole)
        bfs_err_format(&failure, "libcurl cannot be loaded (%s); install it", dlerror());
    else if (functions.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        bfs_err_format(&failure, "libcurl cannot start; check its TLS library");
    else
        is_loaded = true;
}

int bfs_curl_load(const struct bfs_curl **out, struct bfs_err *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *out = &functions;
    return is_loaded ? 0 : bfs_err_set(err, -ENOTSUP, "%s", failure.text);
}
