#include "tools/command/interrupt.h"

#include <signal.h>

#include "layout/base/array.h"

static volatile sig_atomic_t caught;

static void note(int number)
{
    caught = number;
}

void bfs_interrupt_defer(void)
{
    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
    for (size_t i = 0; i < BFS_COUNT(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){ .sa_handler = note }, NULL);
    }
}

int bfs_interrupt_check(struct bfs_err *err)
{
    return caught == 0 ? 0 : bfs_err_set(err, -EINTR, "interrupted, so none of it was loaded");
}

void bfs_interrupt_deliver(void)
{
    if (caught == 0)
        return;
    signal(caught, SIG_DFL);
    raise(caught);
}
