/* A table flushes whole: every row up to one seq goes into files, and one commit names them.
 * Writers go on meanwhile, into new pieces. If it fails, the sealed pieces stay in memory and their
 * records in the log, and the next flush takes them too. */
#include "fs/table/flush.h"

#include "fs/table/commit.h"
#include "fs/table/flusher.h"
#include "fs/table/key_changes.h"
#include "fs/table/upkeep.h"

int bfs_flush_seal(struct bfs_contents *contents, uint64_t after_seq, bfs_piece_list *out,
                   struct bfs_err *err)
{
    int rc = 0;
    for (struct bfs_piece *piece = contents->newest;
         rc == 0 && piece != NULL && piece->record.last_seq > after_seq; piece = piece->older) {
        piece->sealed = true;
        if (piece->file == NULL)
            rc = bfs_piece_list_add(out, piece, err);
    }
    return rc;
}

int bfs_flush_write(bfs_piece_list *pieces, struct bfs_filing *filing, struct bfs_err *err)
{
    int rc = 0;
    BFS_SORT(pieces, bfs_piece_compare);
    for (size_t i = 0; rc == 0 && i < pieces->count; i++) {
        rc = bfs_filing_read(filing, pieces->items[i], err);
        if (rc == 0)
            rc = bfs_filing_write(filing, err);
    }
    return rc < 0 ? rc : bfs_filing_finish(filing, err);
}

void bfs_flush_adopt(struct bfs_contents *contents, const bfs_piece_list *pieces,
                     const struct bfs_filing *filing)
{
    for (size_t i = 0; i < pieces->count; i++) {
        struct bfs_piece *piece = pieces->items[i];
        bfs_filed_describe(&filing->filed.items[i], &piece->record);
        bfs_piece_move_to_file(piece, filing->filed.items[i].file);
        bfs_piece_note_stored(piece);
        if (piece->lane != NULL)
            bfs_contents_note_flush(contents, piece);
    }
}

struct flush {
    struct bfs_table *table;
    struct bfs_definition *definition;
    bfs_piece_list pieces;
    uint64_t seq;
    int64_t size_bytes;
};

static int begin_flush(struct flush *flush, struct bfs_err *err)
{
    struct bfs_table *table = flush->table;
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    flush->definition = bfs_definition_retain(table->definition);
    flush->seq = table->counters.seq;
    flush->size_bytes = table->unflushed_bytes;
    bfs_log_release(table->store->log, &table->hold, &table->flushing_hold);
    rc = bfs_flush_seal(&table->contents, table->counters.flushed_seq, &flush->pieces, err);
    if (rc == 0)
        rc = bfs_key_index_freeze(&table->keys, err);
    bfs_table_unlock(table);
    return rc;
}

static void put_piece(struct bfs_commit *commit, const struct bfs_piece *piece,
                      const struct bfs_filed *filed)
{
    const struct bfs_partition *partition =
        bfs_contents_find_id(&commit->table->contents, piece->key.partition);
    const struct bfs_bucket *bucket = bfs_partition_find_bucket(partition, piece->key.bucket);
    struct bfs_piece_record record = piece->record;
    bfs_filed_describe(filed, &record);
    bfs_commit_put_bucket(commit, piece->key, bucket->next_offset);
    bfs_commit_put(commit, BFS_RECORD_PIECE, piece->key, &record);
    if (piece->dead != NULL)
        bfs_commit_put_dead(commit, piece->key, piece->dead);
}

static int commit_flush(const struct flush *flush, const struct bfs_filing *filing,
                        struct bfs_err *err)
{
    struct bfs_table *table = flush->table;
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    struct bfs_commit commit;
    bfs_commit_begin(&commit, table, err);
    commit.counters.flushed_seq = flush->seq;
    commit.ends_flush = true;
    for (size_t i = 0; i < flush->pieces.count; i++) {
        if (flush->pieces.items[i]->lane != NULL)
            put_piece(&commit, flush->pieces.items[i], &filing->filed.items[i]);
    }
    bfs_key_changes_put_logged(&commit, flush->seq);
    rc = bfs_commit_end(&commit);
    if (rc == 0) {
        bfs_key_changes_forget_logged(table, flush->seq);
        bfs_key_index_forget_frozen(&table->keys);
        bfs_flush_adopt(&table->contents, &flush->pieces, filing);
        bfs_table_charge(table, -flush->size_bytes);
        bfs_table_note_files_changed(table);
    }
    bfs_table_unlock(table);
    return rc;
}

static int write_and_commit(struct flush *flush, struct bfs_err *err)
{
    struct bfs_filing filing;
    int rc = bfs_filing_init(&filing, flush->table, flush->definition, err);
    if (rc == 0)
        rc = bfs_flush_write(&flush->pieces, &filing, err);
    if (rc == 0)
        rc = bfs_key_index_store_frozen(flush->table, err);
    /* Most of the log is synced here, so that the commit holds the lock for only the rest. */
    if (rc == 0)
        rc = bfs_store_sync(flush->table->store, err);
    if (rc == 0)
        rc = commit_flush(flush, &filing, err);
    bfs_filing_free(&filing);
    return rc;
}

static int attempt_flush(struct bfs_table *table, struct bfs_err *err)
{
    struct flush flush = { .table = table };
    pthread_mutex_lock(&table->flushing);
    int rc = begin_flush(&flush, err);
    if (rc == 0 && flush.size_bytes > 0)
        rc = write_and_commit(&flush, err);
    pthread_mutex_unlock(&table->flushing);
    bfs_piece_list_free(&flush.pieces);
    bfs_definition_release(flush.definition);
    if (rc == 0 && flush.size_bytes > 0) {
        bfs_flusher_note_room(table->store->flusher);
        bfs_commit_trim_log(table->store);
    }
    return rc;
}

int bfs_table_flush(struct bfs_table *table, struct bfs_err *err)
{
    struct bfs_loan loan = { .reserve = table->store->reserve };
    int rc;
    do {
        rc = attempt_flush(table, err);
    } while (bfs_loan_helps(&loan, rc));
    bfs_loan_end(&loan);
    return rc;
}
