/* What the database*.c files share. */
#pragma once

#include <lmdb.h>

#include "index/database.h"

/* Returns once every transaction that began before the call has ended. */
void bfs_database_await_transactions(struct bfs_database *database);

/* A transaction is LMDB's own under another name, and only the main database is used. */
static inline MDB_txn *bfs_lmdb_unwrap(struct bfs_transaction *transaction)
{
    return (MDB_txn *)transaction;
}

static inline int bfs_lmdb_failure(int code, const char *doing, struct bfs_err *err)
{
    int rc = code > 0 ? -code : code == MDB_MAP_FULL ? -ENOSPC : -EIO;
    if (code > 0)
        return bfs_err_system(err, rc, "cannot %s the manifest", doing);
    return bfs_err_set(err, rc, "cannot %s the manifest: %s", doing, mdb_strerror(code));
}

/* For a call before which errno was cleared. LMDB reports a short write of data pages as EIO,
 * though it is what a disk does as it fills up; a real EIO comes through errno. */
static inline int bfs_lmdb_write_failure(int code, const char *doing, struct bfs_err *err)
{
    return bfs_lmdb_failure(code == EIO && errno != EIO ? ENOSPC : code, doing, err);
}
