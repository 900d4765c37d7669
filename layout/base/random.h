/* Numbers that differ between processes and machines: for names and pauses, not for secrets. */
#pragma once

#include <stdint.h>
#include <sys/random.h>
#include <unistd.h>

#include "layout/base/clock.h"
#include "layout/base/inner_loops.h"

static inline uint64_t bfs_random(void)
{
    uint64_t number;
    if (getrandom(&number, sizeof(number), 0) == sizeof(number))
        return number;
    return (uint64_t)bfs_clock_now_us() * BFS_GOLDEN_RATIO + (uint64_t)gettid();
}
