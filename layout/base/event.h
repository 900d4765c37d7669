/* The daemon's own log: one line an event, on stderr until it is sent to syslog. */
#pragma once

/* Call before starting threads. */
void bfs_event_use_syslog(void);
/* Any thread. Control characters are escaped. */
__attribute__((format(printf, 1, 2))) void bfs_event(const char *format, ...);
