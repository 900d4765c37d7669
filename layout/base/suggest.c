#include "layout/base/suggest.h"

#include <ctype.h>

#include "layout/base/array.h"

enum {
    COMPARED_BYTES = 96
};

/* Levenshtein distance over the first COMPARED_BYTES of each. */
static size_t edit_distance(struct bfs_slice left, struct bfs_slice right)
{
    size_t rows = BFS_MIN(left.size, (size_t)COMPARED_BYTES);
    size_t columns = BFS_MIN(right.size, (size_t)COMPARED_BYTES);
    size_t cost[COMPARED_BYTES + 1];
    for (size_t j = 0; j <= COMPARED_BYTES; j++)
        cost[j] = j;
    for (size_t i = 0; i < rows; i++) {
        size_t diagonal = cost[0]++;
        for (size_t j = 0; j < columns; j++) {
            bool differ =
                tolower((unsigned char)left.data[i]) != tolower((unsigned char)right.data[j]);
            size_t replaced = diagonal + differ;
            diagonal = cost[j + 1];
            size_t skipped = BFS_MIN(cost[j], cost[j + 1]) + 1;
            cost[j + 1] = BFS_MIN(replaced, skipped);
        }
    }
    return cost[columns];
}

void bfs_suggest_offer(struct bfs_suggestion *suggestion, const char *name)
{
    size_t distance = edit_distance(suggestion->typed, bfs_slice_of(name));
    if (suggestion->nearest == NULL || distance < suggestion->distance) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}

bool bfs_suggest_is_close(const struct bfs_suggestion *suggestion)
{
    return suggestion->nearest != NULL && suggestion->distance <= 1 + suggestion->typed.size / 3;
}
