#include "fs/mount/signals.h"

#include <signal.h>
#include <stdint.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "layout/base/array.h"

static const int stop_signals[] = { SIGTERM, SIGINT, SIGHUP };
static struct sigaction earlier[BFS_COUNT(stop_signals)];
static volatile sig_atomic_t stop_event = -1;

static void on_signal(int number)
{
    (void)number;
    int saved = errno;
    uint64_t one = 1;
    ssize_t written = write(stop_event, &one, sizeof(one));
    (void)written; /* it fails only when the event is already set, or gone */
    errno = saved;
}

int bfs_signals_catch(struct bfs_err *err)
{
    int event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (event < 0)
        return bfs_err_system(err, -errno, "cannot wait for signals");
    stop_event = event;

    struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < BFS_COUNT(stop_signals); i++) {
        sigaction(stop_signals[i], &action, &earlier[i]);
        sigaddset(&caught, stop_signals[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &caught, NULL);
    signal(SIGPIPE, SIG_IGN);
    return event;
}

void bfs_signals_restore(void)
{
    for (size_t i = 0; i < BFS_COUNT(stop_signals); i++)
        sigaction(stop_signals[i], &earlier[i], NULL);
    int event = stop_event;
    stop_event = -1;
    close(event);
}
