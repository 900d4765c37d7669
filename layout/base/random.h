/* Numbers that differ between processes and machines: for names and pauses, not for secrets. */
#pragma once

#include <stdint.h>
#include <sys/random.h>
#include <unistd.h>

#include "layout/base/clock.h"

static inline uint64_t bfs_random(void)
{
    uint64_t number;
    if (getrandom(&number, sizeof(number), 0) == sizeof(number))
        return number;
    return (uint64_t)bfs_clock_now_us() * 0x9e3779b97f4a7c15 + (uint64_t)gettid();
}
