/* Committing an upload. Its rows, its name and the deletion of any rows that it replaces are one
 * commit, so a name is in the manifest exactly when its rows are. table->merging is held from
 * looking the name up until then. */
#include "fs/table/write/loads.h"

#include "fs/table/catalog/names.h"
#include "fs/table/history/change_parts.h"
#include "fs/table/write/upload.h"

/* Returns 1, or 0 if the name was never loaded. */
static int look_up(struct bfs_table *table, const char *name, struct bfs_load_record *out,
                   struct bfs_err *err)
{
    struct bfs_record_key key = { .table = table->id, .name = bfs_slice_of(name) };
    return bfs_record_get(table->store->manifest, BFS_RECORD_LOAD, &key, out, err);
}

int bfs_load_find(struct bfs_table *table, const char *load_name, struct bfs_load_info *out,
                  struct bfs_err *err)
{
    struct bfs_load_record record;
    int rc = look_up(table, load_name, &record, err);
    if (rc == 0)
        return bfs_err_set(err, -ENOENT, "nothing was loaded as '%s'; ls _load lists what was",
                           load_name);
    if (rc > 0)
        *out = (struct bfs_load_info){ record.seq, record.size_bytes, record.modified_ns,
                                       record.rows, .uploader = 0 };
    return BFS_MIN(rc, 0);
}

int bfs_load_list(struct bfs_table *table, struct bfs_buffer *names, struct bfs_err *err)
{
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < table->uploads.count; i++) {
        const char *name = table->uploads.items[i]->name;
        bfs_buffer_put(names, name, strlen(name) + 1);
    }
    bfs_table_unlock(table);
    rc = bfs_record_list_names(table->store->manifest, BFS_RECORD_LOAD, table->id, names, err);
    return rc < 0 ? rc : bfs_buffer_check(names, err);
}

struct load {
    struct bfs_upload *upload;
    struct bfs_record_key key;
    struct bfs_load_record record;
    uint64_t replaced_seq; /* or 0 */
};

static void put_load(void *context, struct bfs_commit *commit)
{
    struct load *load = context;
    load->record.seq = commit->counters.seq;
    bfs_commit_put(commit, BFS_RECORD_LOAD, load->key, &load->record);
}

/* The new time is kept, so that rsync does not send the file every time. */
static int note_repeat(struct bfs_table *table, const struct load *load,
                       struct bfs_load_record earlier, struct bfs_err *err)
{
    if (earlier.modified_ns == load->record.modified_ns)
        return 0;
    int rc = bfs_table_lock(table, err);
    if (rc < 0)
        return rc;
    struct bfs_commit commit;
    earlier.modified_ns = load->record.modified_ns;
    bfs_commit_begin(&commit, table, err);
    bfs_commit_put(&commit, BFS_RECORD_LOAD, load->key, &earlier);
    rc = bfs_commit_end(&commit);
    bfs_table_unlock(table);
    return rc;
}

static int refuse_content(struct bfs_intake *intake, struct bfs_err *err)
{
    int rc = bfs_rejects_store(&intake->rejects, intake->table, err);
    if (rc < 0)
        return rc;
    return bfs_err_set(err, -EBADMSG, "%s (nothing was loaded)", intake->stop_reason.text);
}

static int publish_appended(struct load *load, uint64_t *replaced_rows, struct bfs_err *err)
{
    struct bfs_intake *intake = &load->upload->intake;
    struct bfs_deletion replaced = { 0 };
    struct bfs_stage_companions companions = { .deletion = &replaced,
                                               .put = put_load,
                                               .context = load };
    int rc = load->replaced_seq == 0
                 ? 0
                 : bfs_deletion_add_commit(&replaced, intake->table, load->replaced_seq, err);
    *replaced_rows = replaced.rows;
    if (rc == 0)
        rc = bfs_stage_publish(&intake->stage, &companions, err);
    bfs_deletion_free(&replaced);
    return rc;
}

static int publish_keyed(struct load *load, uint64_t *replaced_rows, struct bfs_err *err)
{
    struct bfs_intake *intake = &load->upload->intake;
    struct bfs_change change;
    bfs_change_init(&change, intake->table);
    int rc =
        load->replaced_seq == 0 ? 0 : bfs_change_delete_commit(&change, load->replaced_seq, err);
    *replaced_rows = change.upsert.deleted_rows;
    if (rc == 0)
        rc = bfs_change_add_spool(&change, &intake->spool, err);
    if (rc == 0)
        rc = bfs_change_publish(&change, put_load, load, err);
    bfs_change_release(&change);
    return rc;
}

static uint64_t count_null_partition_rows(const struct bfs_contents *staged)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < staged->by_id.count; i++) {
        struct bfs_piece_walk walk = { .partition = staged->by_id.items[i] };
        if (strstr(walk.partition->name, "=" BFS_NULL_PARTITION) == NULL)
            continue;
        for (const struct bfs_piece *piece; (piece = bfs_piece_walk_next(&walk)) != NULL;)
            rows += piece->record.rows;
    }
    return rows;
}

/* Bad rows go first: after a crash they may be there twice, but never not at all. */
static int publish(struct load *load, struct bfs_load_outcome *out, struct bfs_err *err)
{
    struct bfs_intake *intake = &load->upload->intake;
    *out = (struct bfs_load_outcome){ .rows = intake->rows, .rejects = intake->rejects.count };
    out->null_partition_rows = count_null_partition_rows(&intake->stage.contents);
    load->record.rows = intake->rows;
    int rc = bfs_rejects_store(&intake->rejects, intake->table, err);
    if (rc < 0)
        return rc;
    bool has_key = intake->definition->primary_key.count > 0;
    return (has_key ? publish_keyed : publish_appended)(load, &out->replaced_rows, err);
}

static int commit_load(struct load *load, const char *name, bool replace,
                       struct bfs_load_outcome *out, struct bfs_err *err)
{
    struct bfs_intake *intake = &load->upload->intake;
    struct bfs_load_record earlier;
    int rc = bfs_name_check_file("load", name, err);
    int found = rc < 0 ? rc : look_up(intake->table, name, &earlier, err);
    if (found < 0)
        return found;
    out->repeated = found && earlier.size_bytes == load->record.size_bytes &&
                    memcmp(earlier.hash, load->record.hash, sizeof(load->record.hash)) == 0;
    if (out->repeated)
        return note_repeat(intake->table, load, earlier, err);
    if (found && !replace)
        return bfs_err_set(
            err, -EEXIST,
            "that name was loaded before with other content; choose another, or swap "
            "its rows with bucketfs load --replace");
    if (intake->stopped)
        return refuse_content(intake, err);
    load->replaced_seq = found ? earlier.seq : 0;
    return publish(load, out, err);
}

int bfs_upload_commit(struct bfs_table *table, const char *name, const char *load_name,
                      bool replace, struct bfs_load_outcome *out, struct bfs_err *err)
{
    struct load load = { .key.name = bfs_slice_of(load_name) };
    *out = (struct bfs_load_outcome){ 0 };
    int rc = bfs_upload_enter(table, name, 0, &load.upload, err);
    if (rc < 0)
        return rc;
    rc = bfs_upload_finish(load.upload, err);
    if (rc == 0) {
        XXH128_hash_t hash = XXH3_128bits_digest(load.upload->hash);
        load.record = (struct bfs_load_record){ .hash = { hash.low64, hash.high64 },
                                                .size_bytes = load.upload->size_bytes,
                                                .modified_ns = load.upload->modified_ns };
        pthread_mutex_lock(&table->merging);
        rc = commit_load(&load, load_name, replace, out, err);
        pthread_mutex_unlock(&table->merging);
    }
    if (rc == 0)
        bfs_upload_unlist(load.upload);
    else
        bfs_err_wrap(err, "%s", load_name);
    bfs_upload_leave(load.upload);
    return rc;
}
