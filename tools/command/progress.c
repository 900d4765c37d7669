#include "tools/command/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "layout/base/array.h"
#include "layout/base/clock.h"
#include "layout/base/units.h"

#define ERASE_TO_END "\033[K"

enum {
    REDRAW_MS = 100
};

static void draw(struct bfs_progress *progress)
{
    static const char full[] = "########################";
    const int width = sizeof(full) - 1;
    double done_mib = (double)progress->done_bytes / BFS_MIB;
    progress->drawn_ms = bfs_clock_steady_ms();
    if (progress->total_bytes == 0) {
        fprintf(stderr, "\r%s %.1f MiB" ERASE_TO_END, progress->verb, done_mib);
        return;
    }
    double share = BFS_MIN(1.0, (double)progress->done_bytes / (double)progress->total_bytes);
    fprintf(stderr, "\r%s [%-*.*s] %3d%% %.1f MiB" ERASE_TO_END, progress->verb, width,
            (int)(share * width), full, (int)(share * 100), done_mib);
}

struct bfs_progress bfs_progress_start(const char *verb, uint64_t total_bytes)
{
    const char *terminal = getenv("TERM");
    struct bfs_progress progress = {
        .verb = verb,
        .total_bytes = total_bytes,
        .visible = isatty(STDERR_FILENO) && (terminal == NULL || strcmp(terminal, "dumb") != 0),
    };
    if (progress.visible)
        draw(&progress);
    return progress;
}

void bfs_progress_advance(struct bfs_progress *progress, uint64_t size_bytes)
{
    progress->done_bytes += size_bytes;
    if (progress->visible && (progress->done_bytes == progress->total_bytes ||
                              bfs_clock_steady_ms() - progress->drawn_ms >= REDRAW_MS))
        draw(progress);
}

void bfs_progress_end(const struct bfs_progress *progress)
{
    if (progress->visible)
        fputs("\r" ERASE_TO_END, stderr);
}
