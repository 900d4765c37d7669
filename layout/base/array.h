/* Plain C arrays: their length, and growing those on the heap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define BFS_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define BFS_MIN(left, right) ((left) < (right) ? (left) : (right))
#define BFS_MAX(left, right) ((left) > (right) ? (left) : (right))
#define BFS_ORDER(left, right) (((left) > (right)) - ((left) < (right)))

/* A growable array. Zeroed is empty; the owner frees items. */
#define BFS_ARRAY(type)  \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

static inline bool bfs_array_grow(void *items_address, size_t *capacity, size_t needed,
                                  size_t item_bytes)
{
    if (needed <= *capacity)
        return true;
    void *items;
    memcpy(&items, items_address, sizeof(items));
    size_t larger = BFS_MAX(needed, *capacity * 2);
    items = reallocarray(items, larger, item_bytes);
    if (items == NULL)
        return false;
    memcpy(items_address, &items, sizeof(items));
    *capacity = larger;
    return true;
}

/* Makes room for `extra` more items. False, with nothing changed, when memory ran out. */
#define BFS_RESERVE(array, extra)                                                 \
    bfs_array_grow(&(array)->items, &(array)->capacity, (array)->count + (extra), \
                   sizeof(__typeof__(*(array)->items)))

/* Appends one item. False, with nothing changed, when memory ran out. */
#define BFS_PUSH(array, ...) \
    (BFS_RESERVE(array, 1) ? ((array)->items[(array)->count++] = (__VA_ARGS__), true) : false)

/* Inserts into room that was reserved. */
#define BFS_INSERT_AT(array, index, item)                                            \
    do {                                                                             \
        memmove((array)->items + (index) + 1, (array)->items + (index),              \
                ((array)->count++ - (index)) * sizeof(__typeof__(*(array)->items))); \
        (array)->items[index] = (item);                                              \
    } while (0)

#define BFS_REMOVE(array, index)                                    \
    memmove((array)->items + (index), (array)->items + (index) + 1, \
            (--(array)->count - (index)) * sizeof(__typeof__(*(array)->items)))

#define BFS_SORT(array, compare)                                                                 \
    do {                                                                                         \
        if ((array)->count > 1)                                                                  \
            qsort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), compare); \
    } while (0)

static inline int bfs_compare_u64(const void *left, const void *right)
{
    return BFS_ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The first index in [0, count) for which `before`, an expression in `at`, is false. */
#define BFS_LOWER_BOUND(count, before)             \
    ({                                             \
        size_t low = 0;                            \
        for (size_t high = (count); low < high;) { \
            size_t at = low + (high - low) / 2;    \
            if (before)                            \
                low = at + 1;                      \
            else                                   \
                high = at;                         \
        }                                          \
        low;                                       \
    })
