/* The shortest decimal that reads back as a given float or double. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* digits times 10^exponent, where digits does not end in a zero. */
struct bfs_shortest {
    uint64_t digits;
    int exponent;
};

/* value is finite and above zero. Of equally short decimals, gives the nearest. */
struct bfs_shortest bfs_shortest_decimal(double value, bool single);
