/* A table flushes whole: every row up to one seq goes into files, and one commit names them.
 * Writers go on meanwhile, into new pieces. If it fails, the sealed pieces stay in memory and their
 * records in the log, and the next flush takes them too. */
#include "fs/table/upkeep/flush.h"

#include "fs/table/commit.h"
#include "fs/table/crew.h"
#include "fs/table/keys/key_changes.h"
#include "fs/table/trouble.h"
#include "fs/table/upkeep/flusher.h"
#include "fs/table/upkeep/upkeep.h"

enum {
    MOST_SHARES = 4,
    SMALLEST_SHARE_BYTES =
        8 << 20, /* of columns; each share is a file to sync, and later to merge */
};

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

/* Consecutive pieces, which one thread writes into files of their own. */
struct share {
    struct bfs_piece *const *pieces;
    size_t count;
    struct bfs_filing filing;
};

static int write_share(void *context, size_t member, size_t index, struct bfs_err *err)
{
    (void)member;
    struct share *share = (struct share *)context + index;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < share->count; i++) {
        rc = bfs_filing_read(&share->filing, share->pieces[i], err);
        if (rc == 0)
            rc = bfs_filing_write(&share->filing, err);
    }
    return rc < 0 ? rc : bfs_filing_finish(&share->filing, err);
}

/* Returns how many shares there are. */
static size_t divide(const bfs_piece_list *pieces, size_t threads, struct share *shares)
{
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < pieces->count; i++)
        total_bytes += pieces->items[i]->record.column_bytes;
    size_t most =
        BFS_MIN(BFS_MIN(threads, (size_t)MOST_SHARES), total_bytes / SMALLEST_SHARE_BYTES);
    size_t count = 0;
    uint64_t dealt_bytes = 0;
    for (size_t i = 0; i < pieces->count; i++) {
        if (count == 0 || (count < most && dealt_bytes * most >= total_bytes * count))
            shares[count++].pieces = &pieces->items[i];
        shares[count - 1].count++;
        dealt_bytes += pieces->items[i]->record.column_bytes;
    }
    return count;
}

int bfs_flush_write(bfs_piece_list *pieces, size_t threads, struct bfs_filing *filing,
                    struct bfs_err *err)
{
    struct share shares[MOST_SHARES] = { 0 };
    BFS_SORT(pieces, bfs_piece_compare);
    size_t count = divide(pieces, threads, shares);
    size_t begun = 0;
    int rc = 0;
    while (rc == 0 && begun < count)
        rc =
            bfs_filing_init(&shares[begun++].filing, filing->reader.table, filing->definition, err);
    if (rc == 0)
        rc = bfs_crew_run(count, count, write_share, shares, err);
    for (size_t i = 0; i < begun; i++) {
        if (rc == 0)
            rc = bfs_filing_take_over(filing, &shares[i].filing, err);
        bfs_filing_free(&shares[i].filing);
    }
    return rc;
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
    size_t threads;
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
    bfs_table_pause(table);
    bfs_log_release(table->store->log, &table->hold, &table->flushing_hold);
    bfs_table_resume(table);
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
        rc = bfs_flush_write(&flush->pieces, flush->threads, &filing, err);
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

static int attempt_flush(struct bfs_table *table, size_t threads, struct bfs_err *err)
{
    struct flush flush = { .table = table, .threads = threads };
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

int bfs_table_flush_on(struct bfs_table *table, size_t threads, struct bfs_err *err)
{
    struct bfs_loan loan = { .reserve = table->store->reserve };
    int rc;
    do {
        rc = attempt_flush(table, threads, err);
    } while (bfs_loan_helps(&loan, rc));
    bfs_loan_end(&loan);
    bfs_trouble_note(table, "flush", rc, err);
    bfs_flusher_note_flush(table, rc, err);
    return rc;
}

int bfs_table_flush(struct bfs_table *table, struct bfs_err *err)
{
    return bfs_table_flush_on(table, bfs_crew_processors(), err);
}
