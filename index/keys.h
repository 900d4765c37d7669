/* The stored half of a primary-key table's index: from a key to its row's offset.
 *
 * A key begins with its partition's id, big-endian, and is stored under "K" and the table's id. The
 * value is a varint offset. LMDB takes 511 bytes, so a longer key is stored as its first bytes and
 * XXH3-128 of the whole, with the rest after the offset, where every lookup checks it. */
#pragma once

#include "index/database.h"

#define BFS_NO_OFFSET UINT64_MAX

/* *offset is BFS_NO_OFFSET if it is not there. */
int bfs_keys_get(struct bfs_transaction *transaction, uint64_t table, struct bfs_slice key,
                 uint64_t *offset, struct bfs_err *err);
/* BFS_NO_OFFSET removes it. */
int bfs_keys_put(struct bfs_transaction *transaction, uint64_t table, struct bfs_slice key,
                 uint64_t offset, struct bfs_err *err);
/* The same for one of many that come in order. */
int bfs_keys_put_near(struct bfs_transaction *transaction, struct bfs_finger *finger,
                      uint64_t table, struct bfs_slice key, uint64_t offset, struct bfs_err *err);
int bfs_keys_count(struct bfs_transaction *transaction, uint64_t table, uint64_t *count,
                   struct bfs_err *err);
