#include "layout/base/clock.h"

#include <stdatomic.h>
#include <time.h>

static _Atomic int64_t advanced_ms;
static _Atomic int64_t stepped_ms;

static int64_t read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * BFS_SECOND_US + now.tv_nsec / 1000 + advanced_ms * 1000;
}

int64_t bfs_clock_now_us(void)
{
    return read_us(CLOCK_REALTIME) + stepped_ms * 1000;
}

int64_t bfs_clock_steady_ms(void)
{
    return read_us(CLOCK_MONOTONIC) / 1000;
}

void bfs_clock_advance(int64_t forward_ms)
{
    advanced_ms += forward_ms;
}

void bfs_clock_set_off(int64_t offset_ms)
{
    stepped_ms = offset_ms;
}
