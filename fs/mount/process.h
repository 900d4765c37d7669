/* What /proc tells about the process behind a request. The kernel names a thread, or 0 for one
 * that the daemon cannot see. Nothing here needs the right to ptrace it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The id of the thread's process, or 0 if there is no telling. */
pid_t bfs_process_of(pid_t thread);
pid_t bfs_process_parent(pid_t process);
/* Whether `process` is a child of `ancestor`, or a child's child, and so on. */
bool bfs_process_descends(pid_t process, pid_t ancestor);
/* False only if it is known to have ended. */
bool bfs_process_exists(pid_t process);
/* Whether it has a descriptor for the file with that st_ino, or is running and will not tell. */
bool bfs_process_may_have_open(pid_t process, uint64_t inode_number);
/* Whether the thread has a signal pending that would end it unless handled, such as SIGINT or
 * SIGKILL, and unlike SIGCHLD or SIGSTOP. True when there is no telling. */
bool bfs_process_is_interrupted(pid_t thread);
/* Whether a signal is ending the thread's process. Ask while the thread waits for its FLUSH to be
 * answered. False when there is no telling. */
bool bfs_process_was_killed(pid_t thread);
