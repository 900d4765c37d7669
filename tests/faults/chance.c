#include "tests/faults/chance.h"

#include <stdatomic.h>
#include <xxhash.h>

static _Atomic uint64_t draws;
static uint64_t current_seed;

void chance_seed(uint64_t seed)
{
    current_seed = seed;
    draws = 0;
}

uint64_t chance_below(uint64_t limit)
{
    uint64_t draw = draws++;
    return XXH3_64bits_withSeed(&draw, sizeof(draw), current_seed) % limit;
}
