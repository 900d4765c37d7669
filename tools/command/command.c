#include "tools/command/command.h"

#include <stdlib.h>

void bfs_command_print_help(const struct bfs_command *command, FILE *out)
{
    fprintf(out, "Usage: bucketfs %s %s\n\n%s.\n\n", command->name, command->synopsis,
            command->summary);
    command->print_details(out);
}

int bfs_command_exit(int rc, const struct bfs_err *err)
{
    if (rc >= 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "bucketfs: %s\n", err->text);
    return EXIT_FAILURE;
}

int bfs_command_misused(const struct bfs_command *command, const struct bfs_err *err)
{
    fprintf(stderr, "bucketfs: %s\nUsage: bucketfs %s %s\n", err->text, command->name,
            command->synopsis);
    return BFS_EXIT_USAGE;
}

int bfs_command_flush(struct bfs_err *err)
{
    if (fflush(stdout) != 0)
        return bfs_err_system(err, -errno, "cannot write to standard output");
    if (ferror(stdout))
        return bfs_err_set(err, -EIO, "cannot write to standard output; the output is incomplete");
    return 0;
}
