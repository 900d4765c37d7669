#include "layout/base/event.h"

#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>

#include "layout/base/error.h"

static bool to_syslog;

void bfs_event_use_syslog(void)
{
    openlog("bucketfs", LOG_PID, LOG_DAEMON);
    to_syslog = true;
}

void bfs_event(const char *format, ...)
{
    struct bfs_err line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof(line.text), format, arguments);
    va_end(arguments);
    bfs_err_format(&line, "%s", line.text);

    if (to_syslog)
        syslog(LOG_NOTICE, "%s", line.text);
    else
        fprintf(stderr, "bucketfs: %s\n", line.text);
}
