#include "fs/mount/barrier.h"

#include <stdbool.h>

void bfs_barrier_init(struct bfs_barrier *barrier)
{
    *barrier =
        (struct bfs_barrier){ .lock = PTHREAD_MUTEX_INITIALIZER, .left = PTHREAD_COND_INITIALIZER };
    TAILQ_INIT(&barrier->tickets);
}

void bfs_barrier_destroy(struct bfs_barrier *barrier)
{
    pthread_cond_destroy(&barrier->left);
    pthread_mutex_destroy(&barrier->lock);
}

void bfs_barrier_enter(struct bfs_barrier *barrier, struct bfs_ticket *ticket, uint64_t scope)
{
    pthread_mutex_lock(&barrier->lock);
    ticket->number = ++barrier->last_number;
    ticket->scope = scope;
    TAILQ_INSERT_TAIL(&barrier->tickets, ticket, link);
    barrier->count++;
    pthread_mutex_unlock(&barrier->lock);
}

void bfs_barrier_leave(struct bfs_barrier *barrier, struct bfs_ticket *ticket)
{
    pthread_mutex_lock(&barrier->lock);
    TAILQ_REMOVE(&barrier->tickets, ticket, link);
    barrier->count--;
    pthread_cond_broadcast(&barrier->left);
    pthread_mutex_unlock(&barrier->lock);
}

static bool is_held(const struct bfs_barrier *barrier, uint64_t scope, uint64_t last_number)
{
    const struct bfs_ticket *ticket = TAILQ_FIRST(&barrier->tickets);
    for (; ticket != NULL && ticket->number <= last_number; ticket = TAILQ_NEXT(ticket, link)) {
        if (ticket->scope == scope || ticket->scope == BFS_SCOPE_ALL || scope == BFS_SCOPE_ALL)
            return true;
    }
    return false;
}

void bfs_barrier_await_turn(struct bfs_barrier *barrier, const struct bfs_ticket *ticket)
{
    pthread_mutex_lock(&barrier->lock);
    while (is_held(barrier, ticket->scope, ticket->number - 1))
        pthread_cond_wait(&barrier->left, &barrier->lock);
    pthread_mutex_unlock(&barrier->lock);
}

void bfs_barrier_wait(struct bfs_barrier *barrier, uint64_t scope)
{
    if (barrier->count == 0)
        return;
    pthread_mutex_lock(&barrier->lock);
    uint64_t last_number = barrier->last_number;
    while (is_held(barrier, scope, last_number))
        pthread_cond_wait(&barrier->left, &barrier->lock);
    pthread_mutex_unlock(&barrier->lock);
}
