#include "index/users.h"

#include <assert.h>

void bfs_users_init(struct bfs_users *users)
{
    *users = (struct bfs_users){ .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER };
}

void bfs_users_destroy(struct bfs_users *users)
{
    pthread_mutex_destroy(&users->lock);
    pthread_cond_destroy(&users->changed);
}

void bfs_users_enter(struct bfs_users *users)
{
    pthread_mutex_lock(&users->lock);
    while (users->are_excluded)
        pthread_cond_wait(&users->changed, &users->lock);
    users->count++;
    pthread_mutex_unlock(&users->lock);
}

void bfs_users_leave(struct bfs_users *users)
{
    pthread_mutex_lock(&users->lock);
    assert(users->count > 0 && !users->are_excluded);
    if (--users->count == 0)
        pthread_cond_broadcast(&users->changed);
    pthread_mutex_unlock(&users->lock);
}

void bfs_users_exclude(struct bfs_users *users)
{
    pthread_mutex_lock(&users->lock);
    while (users->are_excluded || users->count > 0)
        pthread_cond_wait(&users->changed, &users->lock);
    users->are_excluded = true;
    pthread_mutex_unlock(&users->lock);
}

void bfs_users_admit(struct bfs_users *users)
{
    pthread_mutex_lock(&users->lock);
    assert(users->are_excluded && users->count == 0);
    users->are_excluded = false;
    pthread_cond_broadcast(&users->changed);
    pthread_mutex_unlock(&users->lock);
}
