/* The simulation's one source of choices, so that a seed repeats a run. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void chance_seed(uint64_t seed);
/* From 0 to limit - 1. */
uint64_t chance_below(uint64_t limit);

static inline bool chance_one_in(uint64_t count)
{
    return chance_below(count) == 0;
}
