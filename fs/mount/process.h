/* Why a process is closing a file. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether a signal is ending it. Ask while that thread waits for its FLUSH to be answered. False
 * when there is no telling: it is in another pid namespace, or there is no /proc. */
bool bfs_process_was_killed(pid_t pid);
