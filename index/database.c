#include "index/database.h"

#include <lmdb.h>
#include <stdlib.h>
#include <xxhash.h>

#include "layout/base/units.h"

enum {
    VALUE_VERSION = 1,
    TRAILER_BYTES = 1 + sizeof(uint64_t),
    MAX_READERS = 512, /* no transaction outlives a call, so this bounds threads, not files */
};

/* Address space only. A process whose limit is lower gets the largest map that fits. */
#define LARGEST_MAP_BYTES (BFS_MIB << 18)
#define SMALLEST_MAP_BYTES (BFS_MIB << 6)

/* The public types are LMDB's own under other names, and only the main database is used. */
static MDB_txn *unwrap(struct bfs_transaction *transaction)
{
    return (MDB_txn *)transaction;
}

static int failure(int code, const char *doing, struct bfs_err *err)
{
    int rc = code > 0 ? -code : code == MDB_MAP_FULL ? -ENOSPC : -EIO;
    return bfs_err_set(err, rc, "cannot %s the manifest: %s", doing, mdb_strerror(code));
}

static int open_mapped(const char *path, size_t map_bytes, MDB_env **out)
{
    int code = mdb_env_create(out);
    if (code != 0)
        return code;
    code = mdb_env_set_mapsize(*out, map_bytes);
    if (code == 0)
        code = mdb_env_set_maxreaders(*out, MAX_READERS);
    if (code == 0)
        code = mdb_env_open(*out, path, MDB_NOSUBDIR | MDB_NOTLS, 0600);
    if (code != 0)
        mdb_env_close(*out);
    return code;
}

int bfs_database_open(const char *path, struct bfs_database **out, struct bfs_err *err)
{
    MDB_env *environment = NULL;
    int code = ENOMEM;
    for (size_t bytes = LARGEST_MAP_BYTES; code == ENOMEM && bytes >= SMALLEST_MAP_BYTES;
         bytes /= 16)
        code = open_mapped(path, bytes, &environment);
    *out = code == 0 ? (struct bfs_database *)environment : NULL;
    return code == 0 ? 0 : failure(code, "open", err);
}

void bfs_database_close(struct bfs_database *database)
{
    if (database != NULL)
        mdb_env_close((MDB_env *)database);
}

size_t bfs_database_size_bytes(struct bfs_database *database)
{
    MDB_envinfo info = { 0 };
    MDB_stat status = { 0 };
    mdb_env_info((MDB_env *)database, &info);
    mdb_env_stat((MDB_env *)database, &status);
    return (info.me_last_pgno + 1) * status.ms_psize;
}

int bfs_database_begin(struct bfs_database *database, bool writing, struct bfs_transaction **out,
                       struct bfs_err *err)
{
    MDB_txn *transaction = NULL;
    int code = mdb_txn_begin((MDB_env *)database, NULL, writing ? 0 : MDB_RDONLY, &transaction);
    *out = (struct bfs_transaction *)transaction;
    return code == 0 ? 0 : failure(code, "use", err);
}

int bfs_database_commit(struct bfs_transaction *transaction, struct bfs_err *err)
{
    int code = mdb_txn_commit(unwrap(transaction));
    return code == 0 ? 0 : failure(code, "commit to", err);
}

void bfs_database_abort(struct bfs_transaction *transaction)
{
    mdb_txn_abort(unwrap(transaction));
}

static MDB_val to_lmdb(struct bfs_slice slice)
{
    return (MDB_val){ .mv_size = slice.size, .mv_data = (void *)slice.data };
}

static struct bfs_slice from_lmdb(MDB_val value)
{
    return (struct bfs_slice){ value.mv_data, value.mv_size };
}

static uint64_t checksum(struct bfs_slice key, const char *data, size_t size_bytes)
{
    return XXH3_64bits_withSeed(data, size_bytes, XXH3_64bits(key.data, key.size));
}

int bfs_database_put(struct bfs_transaction *transaction, struct bfs_slice key,
                     struct bfs_slice value, struct bfs_err *err)
{
    MDB_dbi main_database;
    MDB_val stored_key = to_lmdb(key);
    MDB_val stored = { .mv_size = value.size + TRAILER_BYTES };
    int code = mdb_dbi_open(unwrap(transaction), NULL, 0, &main_database);
    if (code == 0)
        code = mdb_put(unwrap(transaction), main_database, &stored_key, &stored, MDB_RESERVE);
    if (code != 0)
        return failure(code, "write to", err);

    char *room = stored.mv_data;
    if (value.size > 0)
        memcpy(room, value.data, value.size);
    room[value.size] = VALUE_VERSION;
    uint64_t sum = checksum(key, room, value.size + 1);
    memcpy(room + value.size + 1, &sum, sizeof(sum));
    return 0;
}

static int check_value(struct bfs_slice key, struct bfs_slice *value, struct bfs_err *err)
{
    uint64_t sum = 0;
    if (value->size >= TRAILER_BYTES)
        memcpy(&sum, value->data + value->size - sizeof(sum), sizeof(sum));
    if (value->size < TRAILER_BYTES || sum != checksum(key, value->data, value->size - sizeof(sum)))
        return bfs_err_set(err, -EIO, "the manifest has a damaged record; restore a backup");
    value->size -= TRAILER_BYTES;
    unsigned version = (unsigned char)value->data[value->size];
    if (version > VALUE_VERSION)
        return bfs_err_set(err, -ENOTSUP,
                           "the manifest has a record of version %u, and this bucketfs reads up to "
                           "%d; use a newer one",
                           version, VALUE_VERSION);
    return 0;
}

int bfs_database_get(struct bfs_transaction *transaction, struct bfs_slice key,
                     struct bfs_slice *value, struct bfs_err *err)
{
    MDB_dbi main_database;
    MDB_val stored_key = to_lmdb(key);
    MDB_val stored;
    int code = mdb_dbi_open(unwrap(transaction), NULL, 0, &main_database);
    if (code == 0)
        code = mdb_get(unwrap(transaction), main_database, &stored_key, &stored);
    if (code != 0)
        return code == MDB_NOTFOUND ? 0 : failure(code, "read", err);
    *value = from_lmdb(stored);
    int rc = check_value(key, value, err);
    return rc < 0 ? rc : 1;
}

int bfs_database_remove(struct bfs_transaction *transaction, struct bfs_slice key,
                        struct bfs_err *err)
{
    MDB_dbi main_database;
    MDB_val stored_key = to_lmdb(key);
    int code = mdb_dbi_open(unwrap(transaction), NULL, 0, &main_database);
    if (code == 0)
        code = mdb_del(unwrap(transaction), main_database, &stored_key, NULL);
    return code == 0 || code == MDB_NOTFOUND ? 0 : failure(code, "delete from", err);
}

static int open_cursor(struct bfs_transaction *transaction, MDB_cursor **out, struct bfs_err *err)
{
    MDB_dbi main_database;
    int code = mdb_dbi_open(unwrap(transaction), NULL, 0, &main_database);
    if (code == 0)
        code = mdb_cursor_open(unwrap(transaction), main_database, out);
    return code == 0 ? 0 : failure(code, "read", err);
}

/* Moves, and gives MDB_NOTFOUND on leaving the prefix. */
static int move(MDB_cursor *cursor, MDB_cursor_op how, struct bfs_slice prefix, MDB_val *key,
                MDB_val *value)
{
    int code = mdb_cursor_get(cursor, key, value, how);
    if (code == 0 &&
        (key->mv_size < prefix.size || memcmp(key->mv_data, prefix.data, prefix.size) != 0))
        return MDB_NOTFOUND;
    return code;
}

int bfs_database_delete(struct bfs_transaction *transaction, struct bfs_slice prefix,
                        struct bfs_err *err)
{
    MDB_cursor *cursor = NULL;
    int rc = open_cursor(transaction, &cursor, err);
    if (rc < 0)
        return rc;
    int code = 0;
    while (code == 0) {
        MDB_val key = to_lmdb(prefix);
        MDB_val value;
        code = move(cursor, MDB_SET_RANGE, prefix, &key, &value);
        if (code == 0)
            code = mdb_cursor_del(cursor, 0);
    }
    mdb_cursor_close(cursor);
    return code == MDB_NOTFOUND ? 0 : failure(code, "delete from", err);
}

int bfs_database_walk(struct bfs_transaction *transaction, struct bfs_slice from,
                      size_t prefix_bytes, bfs_database_visit *visit, void *context,
                      struct bfs_err *err)
{
    MDB_cursor *cursor = NULL;
    int rc = open_cursor(transaction, &cursor, err);
    if (rc < 0)
        return rc;
    for (MDB_cursor_op how = MDB_SET_RANGE; rc == 0; how = MDB_NEXT) {
        MDB_val key = to_lmdb(from);
        MDB_val stored;
        int code = move(cursor, how, (struct bfs_slice){ from.data, prefix_bytes }, &key, &stored);
        if (code != 0) {
            rc = code == MDB_NOTFOUND ? 0 : failure(code, "read", err);
            break;
        }
        struct bfs_slice value = from_lmdb(stored);
        rc = check_value(from_lmdb(key), &value, err);
        if (rc == 0)
            rc = visit(context, from_lmdb(key), value, err);
    }
    mdb_cursor_close(cursor);
    return rc;
}
