#include "fs/mount/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    NAME_FIELD = 2,
    FLAGS_FIELD = 9,
    EXIT_CODE_FIELD = 52,
};

enum {
    PF_EXITING = 0x4
};

/* 0 if it is missing. The name may hold anything, so fields are counted from its end. */
static unsigned long read_field(const char *text, int field)
{
    const char *at = strrchr(text, ')');
    for (int passed = NAME_FIELD; at != NULL && passed < field; passed++)
        at = strchr(at + 1, ' ');
    return at == NULL ? 0 : strtoul(at, NULL, 10);
}

bool bfs_process_was_killed(pid_t pid)
{
    char path[sizeof("/proc/-2147483648/stat")];
    snprintf(path, sizeof(path), "/proc/%d/stat", (int)pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char text[2048];
    ssize_t size = read(fd, text, sizeof(text) - 1);
    close(fd);
    if (size <= 0)
        return false;
    text[size] = '\0';

    if ((read_field(text, FLAGS_FIELD) & PF_EXITING) == 0)
        return false;
    int status = (int)read_field(text, EXIT_CODE_FIELD);
    return WIFSIGNALED(status);
}
