/* mount(8) has flags of its own, and its -f means "fake", not "foreground". */
#include "tools/command/mount_helper.h"

#include <stdlib.h>

#include "tools/command/arguments.h"
#include "tools/command/command.h"
#include "tools/command/mount_options.h"

enum {
    EXIT_MISUSED = 1,
    EXIT_NOT_MOUNTED = 32,
};

struct request {
    const char *options;
    bool is_fake;
    bool is_verbose;
};

static int set_options(void *settings, const char *value, struct bfs_err *err)
{
    struct request *request = settings;
    struct bfs_mount_options checked = { .store = BFS_STORE_DEFAULTS };
    if (request->options != NULL)
        return bfs_err_set(err, -EINVAL, "-o is given twice; join the options with commas");
    request->options = value;
    return bfs_mount_options_parse(value, &checked, err);
}

static int set_fake(void *settings, __attribute__((unused)) const char *value,
                    __attribute__((unused)) struct bfs_err *err)
{
    struct request *request = settings;
    request->is_fake = true;
    return 0;
}

static int set_verbose(void *settings, __attribute__((unused)) const char *value,
                       __attribute__((unused)) struct bfs_err *err)
{
    struct request *request = settings;
    request->is_verbose = true;
    return 0;
}

/* No mtab is ever written. Sloppiness is a permission, which automounters give unasked; it is not
 * taken up, since a misspelt warehouse would put the lake in the wrong place. */
static int allow(__attribute__((unused)) void *settings, __attribute__((unused)) const char *value,
                 __attribute__((unused)) struct bfs_err *err)
{
    return 0;
}

static int refuse_namespace(__attribute__((unused)) void *settings,
                            __attribute__((unused)) const char *value, struct bfs_err *err)
{
    return bfs_err_set(err, -ENOTSUP, "-N is not supported; run mount under `nsenter --mount`");
}

static const struct bfs_flag flags[] = {
    { .name = "options", .letter = 'o', .has_value = true, .apply = set_options },
    { .name = "fake", .letter = 'f', .apply = set_fake },
    { .name = "verbose", .letter = 'v', .apply = set_verbose },
    { .name = "no-mtab", .letter = 'n', .apply = allow },
    { .name = "sloppy", .letter = 's', .apply = allow },
    { .name = "namespace", .letter = 'N', .has_value = true, .apply = refuse_namespace },
    { 0 },
};

bool bfs_mount_helper_is_named(const char *program)
{
    const char *slash = strrchr(program, '/');
    return strncmp(slash == NULL ? program : slash + 1, "mount.", strlen("mount.")) == 0;
}

static bool mount_store(const char *store, const char *mountpoint, const char *options)
{
    const char *words[] = { "-o", options == NULL ? "" : options, "--", store, mountpoint, NULL };
    return bfs_command_mount.run((char **)words) == EXIT_SUCCESS;
}

int bfs_mount_helper_run(char **words)
{
    struct request request = { 0 };
    const char *store = NULL;
    const char *mountpoint = NULL;
    const struct bfs_operand operands[] = {
        { .name = "STORE", .value = &store },
        { .name = "MNT", .value = &mountpoint },
        { 0 },
    };
    struct bfs_err err;
    if (bfs_arguments_parse(words, flags, &request, operands, &err) < 0) {
        fprintf(stderr, "bucketfs: %s\nUsage: mount -t bucketfs STORE MNT [-fnsv] [-o OPTIONS]\n",
                err.text);
        return EXIT_MISUSED;
    }
    if (!request.is_fake && !mount_store(store, mountpoint, request.options))
        return EXIT_NOT_MOUNTED;
    if (request.is_verbose) {
        bfs_err_format(&err, "%s %s on %s", request.is_fake ? "would mount" : "mounted", store,
                       mountpoint);
        printf("bucketfs: %s\n", err.text);
    }
    return EXIT_SUCCESS;
}
