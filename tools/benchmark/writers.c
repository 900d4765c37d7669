/* Deals the lines of a source out to one process for each file named. Each opens its file once and
 * appends a line with each write(), followed by fdatasync() under --sync. */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct lines {
    const char *first;
    const char *end;
};

static struct lines map_lines(const char *path)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        err(1, "%s", path);
    const char *text = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (text == MAP_FAILED)
        err(1, "%s", path);
    close(fd);
    return (struct lines){ text, text + status.st_size };
}

static const char *after_line(const char *at, const char *end)
{
    const char *newline = memchr(at, '\n', (size_t)(end - at));
    return newline == NULL ? end : newline + 1;
}

/* The whole lines of about one share of the bytes. */
static struct lines share_of(struct lines all, int share, int shares)
{
    ptrdiff_t size_bytes = all.end - all.first;
    const char *first = all.first + size_bytes * share / shares;
    const char *end = all.first + size_bytes * (share + 1) / shares;
    return (struct lines){ share == 0 ? first : after_line(first, all.end),
                           after_line(end, all.end) };
}

static void append(const char *path, struct lines lines, bool syncs)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        err(1, "%s", path);
    for (const char *line = lines.first; line < lines.end;) {
        const char *next = after_line(line, lines.end);
        if (write(fd, line, (size_t)(next - line)) != next - line || (syncs && fdatasync(fd) < 0))
            err(1, "%s", path);
        line = next;
    }
    if (close(fd) < 0)
        err(1, "%s", path);
}

int main(int count, char **words)
{
    bool syncs = count > 1 && strcmp(words[1], "--sync") == 0;
    char **files = words + 2 + syncs;
    int writers = count - 2 - syncs;
    if (writers < 1) {
        fputs("Usage: writers [--sync] SOURCE FILE...\n", stderr);
        return 2;
    }
    struct lines all = map_lines(words[1 + syncs]);
    for (int i = 0; i < writers; i++) {
        pid_t child = fork();
        if (child < 0)
            err(1, "fork");
        if (child == 0) {
            append(files[i], share_of(all, i, writers), syncs);
            return 0;
        }
    }
    bool failed = false;
    for (int status; wait(&status) > 0;)
        failed |= status != 0;
    return failed;
}
