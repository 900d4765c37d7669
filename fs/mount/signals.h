/* Turns SIGTERM, SIGINT and SIGHUP into an event. One user a process. */
#pragma once

#include "layout/base/error.h"

/* Returns an eventfd that becomes readable at the first of them, or a negative errno. Unblocks them
 * in the calling thread, and ignores SIGPIPE for good. */
int bfs_signals_catch(struct bfs_err *err);
/* Puts the earlier handlers back and closes the eventfd. */
void bfs_signals_restore(void);
