#include "fs/table/crew.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "layout/base/array.h"

struct crew {
    bfs_crew_task *task;
    void *context;
    size_t task_count;
    atomic_size_t next_member;
    atomic_size_t next_task;
    atomic_int outcome;
    struct bfs_err *err; /* written by whoever sets the outcome */
};

size_t bfs_crew_processors(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        return BFS_MAX_CREW; /* there are more than the set can hold */
    return BFS_MIN((size_t)CPU_COUNT(&allowed), BFS_MAX_CREW);
}

static void work(struct crew *crew, size_t member)
{
    while (atomic_load(&crew->outcome) == 0) {
        size_t task = atomic_fetch_add(&crew->next_task, 1);
        if (task >= crew->task_count)
            return;
        struct bfs_err err;
        int rc = crew->task(crew->context, member, task, &err);
        int none = 0;
        if (rc < 0 && atomic_compare_exchange_strong(&crew->outcome, &none, rc))
            *crew->err = err;
    }
}

static void *join_crew(void *context)
{
    struct crew *crew = context;
    work(crew, atomic_fetch_add(&crew->next_member, 1));
    return NULL;
}

int bfs_crew_run(size_t members, size_t task_count, bfs_crew_task *task, void *context,
                 struct bfs_err *err)
{
    struct crew crew = {
        .task = task, .context = context, .task_count = task_count, .next_member = 1, .err = err
    };
    pthread_t threads[BFS_MAX_CREW];
    size_t wanted = BFS_MIN(members, task_count);
    size_t started = 0;
    /* If a thread cannot be had, the others do its share. */
    while (started + 1 < BFS_MIN(wanted, BFS_MAX_CREW) &&
           pthread_create(&threads[started], NULL, join_crew, &crew) == 0)
        started++;
    work(&crew, 0);
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    return atomic_load(&crew.outcome);
}
