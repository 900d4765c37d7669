/* What the database*.c files share. */
#pragma once

#include <lmdb.h>

#include "index/database.h"
#include "index/users.h"

struct bfs_database {
    struct bfs_users users; /* each transaction is one, and renewing excludes them */
    MDB_env *environment;   /* NULL while it cannot be opened again */
    unsigned flags;         /* with which it was last opened, or was to be */
    char *path;
    char *copy_path;
    _Atomic uint64_t next_punched_page; /* 0 unless a pass over the free pages is under way */
};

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
