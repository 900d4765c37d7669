#include "layout/base/event.h"

#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>

#include "layout/base/error.h"

static enum bfs_event_sink chosen_sink;

void bfs_event_send(enum bfs_event_sink sink)
{
    if (sink == BFS_EVENTS_TO_SYSLOG)
        openlog("bucketfs", LOG_PID, LOG_DAEMON);
    chosen_sink = sink;
}

__attribute__((format(printf, 2, 0))) static void emit(int priority, const char *format,
                                                       va_list arguments)
{
    struct bfs_err line;
    vsnprintf(line.text, sizeof(line.text), format, arguments);
    bfs_err_format(&line, "%s", line.text);
    if (chosen_sink == BFS_EVENTS_TO_SYSLOG)
        syslog(priority, "%s", line.text);
    else if (chosen_sink == BFS_EVENTS_TO_STDERR)
        fprintf(stderr, "bucketfs: %s\n", line.text);
}

void bfs_event(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    emit(LOG_NOTICE, format, arguments);
    va_end(arguments);
}

void bfs_event_failure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    emit(LOG_ERR, format, arguments);
    va_end(arguments);
}
