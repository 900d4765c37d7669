#include "fs/service/remote/curl.h"

#include <dlfcn.h>
#include <pthread.h>

static struct bfs_curl functions;
static bool is_loaded;
static struct bfs_err failure;

/* The library that is found need not be the one whose headers the build checked. */
static bool check_version(void *library)
{
    __typeof__(curl_version_info) *describe = dlsym(library, "curl_version_info");
    const curl_version_info_data *found = describe == NULL ? NULL : describe(CURLVERSION_FIRST);
    if (found != NULL && found->version_num >= CURL_VERSION_BITS(7, 86, 0))
        return true;
    bfs_err_format(&failure, "libcurl %s is not supported; install 7.86 or later",
                   found == NULL ? "of an unknown version" : found->version);
    return false;
}

static void load(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    if (library == NULL)
        library = dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL);
    if (library != NULL && !check_version(library))
        return;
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
