/* Which requests may occupy a worker now.
 *
 * Writes can wait long for the disk or their table, and statements for anything. Each of the two
 * kinds may occupy only some of the workers, and one table only some of those. The rest of them
 * queue, so that every other request finds a thread. The caller does the locking. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

enum {
    BFS_MOST_WRITES = 64,
    BFS_MOST_STATEMENTS = 160,
};

enum bfs_turn_kind {
    BFS_TURN_FREE, /* needs none */
    BFS_TURN_WRITE,
    BFS_TURN_STATEMENT,
};

struct bfs_turn {
    TAILQ_ENTRY(bfs_turn) link;
    enum bfs_turn_kind kind;
    uint64_t table_id; /* or 0 */
};

struct bfs_turns {
    TAILQ_HEAD(, bfs_turn) running;
    TAILQ_HEAD(, bfs_turn) waiting; /* oldest first */
};

void bfs_turns_init(struct bfs_turns *turns);
/* The turn that a message from the kernel needs. */
struct bfs_turn bfs_turn_for(const void *message);

bool bfs_turns_have_room(const struct bfs_turns *turns, const struct bfs_turn *turn);
/* Both borrow the turn until it has ended. */
void bfs_turns_begin(struct bfs_turns *turns, struct bfs_turn *turn);
void bfs_turns_wait(struct bfs_turns *turns, struct bfs_turn *turn);
/* Begins and returns the waiting turn that this makes room for, or NULL. */
struct bfs_turn *bfs_turns_end(struct bfs_turns *turns, struct bfs_turn *turn);
