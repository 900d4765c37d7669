/* Functions marked BFS_AVX2 are compiled for AVX2 whatever the build's target is, and may be called
 * only if the processor has it. Each has a portable twin. */
#pragma once

#include <stdbool.h>

#ifdef __x86_64__
#include <immintrin.h>
#define BFS_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#endif

static inline bool bfs_avx2_is_present(void)
{
#ifdef BFS_AVX2
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}
