/* Counts those who use the database's environment, so that it can be replaced while there are none.
 *
 * It is a read-write lock in which a user waits only while the environment is being replaced, and
 * never for a replacer that is itself waiting. POSIX does not promise that, and the engine relies
 * on it: a thread may have two transactions, and may take a table's lock before or after it begins
 * one. A replacer must therefore wait for nothing that a user may hold. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

struct bfs_users {
    pthread_mutex_t lock; /* protects all below */
    pthread_cond_t changed;
    size_t count;
    bool are_excluded;
};

void bfs_users_init(struct bfs_users *users);
void bfs_users_destroy(struct bfs_users *users);

void bfs_users_enter(struct bfs_users *users);
void bfs_users_leave(struct bfs_users *users);
/* Waits until there are none, and keeps all out until bfs_users_admit(). */
void bfs_users_exclude(struct bfs_users *users);
void bfs_users_admit(struct bfs_users *users);
