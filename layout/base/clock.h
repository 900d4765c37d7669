/* The one way to ask the time, so that tests can move it. */
#pragma once

#include <stdint.h>

#define BFS_SECOND_US INT64_C(1000000)
#define BFS_DAY_US (86400 * BFS_SECOND_US)

/* Microseconds since 1970 UTC. May step back when the system's clock is set. */
int64_t bfs_clock_now_us(void);
/* Milliseconds that never step back, for intervals. */
int64_t bfs_clock_steady_ms(void);
/* Moves both clocks forward, for this process. Any thread. For tests. */
void bfs_clock_advance(int64_t forward_ms);
/* Makes the wall clock alone wrong by so much, or with 0 right again. Any thread. For tests. */
void bfs_clock_set_off(int64_t offset_ms);
