#pragma once

#include <stdio.h>

/* Prints the steps that led here, and exits. */
_Noreturn void give_up(void);

#define REQUIRE(condition, ...)                             \
    do {                                                    \
        if (!(condition)) {                                 \
            fprintf(stderr, "%s:%d: ", __FILE__, __LINE__); \
            fprintf(stderr, __VA_ARGS__);                   \
            give_up();                                      \
        }                                                   \
    } while (0)
