/* A file of a later commit than the position is left alone, as that commit may yet land: a request
 * can outlive its sender. Once another has taken its number, it cannot. */
#include "fs/service/tier/sweep.h"

#include "layout/base/clock.h"
#include "layout/base/map.h"

enum {
    GRACE_MS = 60000,
    REST_FACTOR = 50, /* sweeps take at most this share of the time */
};

struct survey {
    const struct bfs_link *link;
    struct bfs_buffer keys; /* the candidates, each ended by a NUL */
    BFS_ARRAY(struct bfs_stem) stems;
    bool has_temporaries;
    bool has_later_files;
    struct bfs_map unneeded; /* of `keys` */
};

static void free_survey(struct survey *survey)
{
    bfs_buffer_free(&survey->keys);
    free(survey->stems.items);
    bfs_map_free(&survey->unneeded);
}

/* What the warehouse leaves of a small file that it was writing. No other store's, if it is alone.
 */
static bool is_own_temporary(const struct bfs_link *link, const char *key)
{
    const char *name = bfs_names_last_part(key);
    const char *suffix = strrchr(name, '.');
    return name[0] == '.' && suffix != NULL && strcmp(suffix, ".tmp") == 0 &&
           !link->definition->config.lake.is_shared;
}

static int note_key(void *context, const char *key, struct bfs_err *err)
{
    struct survey *survey = context;
    const struct bfs_stem *position = &survey->link->position.stem;
    struct bfs_stem stem;
    if (is_own_temporary(survey->link, key)) {
        survey->has_temporaries = true;
    } else if (!bfs_stem_find(key, position->writer, &stem)) {
        return 0;
    } else if (stem.commit > position->commit) {
        survey->has_later_files = true;
        return 0;
    } else if (!BFS_PUSH(&survey->stems, stem)) {
        return bfs_err_memory(err);
    }
    bfs_buffer_put(&survey->keys, key, strlen(key) + 1);
    return bfs_buffer_check(&survey->keys, err);
}

static int list_own(struct survey *survey, struct bfs_err *err)
{
    struct bfs_lake_table *lake = survey->link->lake;
    return lake->warehouse->operations->list(lake->warehouse, lake->folder, note_key, survey, err);
}

static int compare_commits(const void *left, const void *right)
{
    return BFS_ORDER(((const struct bfs_stem *)left)->commit,
                     ((const struct bfs_stem *)right)->commit);
}

/* Names alone tell, which saves reading every snapshot at each mount. */
static bool shows_strays(struct survey *survey)
{
    BFS_SORT(&survey->stems, compare_commits);
    for (size_t i = 1; i < survey->stems.count; i++) {
        const struct bfs_stem *stem = &survey->stems.items[i];
        if (stem[-1].commit == stem->commit && stem[-1].attempt != stem->attempt)
            return true;
    }
    return survey->has_temporaries;
}

static int spare(void *context, const char *key, struct bfs_err *err)
{
    struct survey *survey = context;
    (void)bfs_map_remove(&survey->unneeded, bfs_slice_of(key));
    return bfs_link_check(survey->link, err);
}

static bool index_keys(const struct bfs_buffer *keys, struct bfs_map *out)
{
    for (size_t at = 0; at < keys->size; at += strlen(keys->data + at) + 1) {
        if (!bfs_map_put(out, bfs_slice_of(keys->data + at), keys->data + at))
            return false;
    }
    return true;
}

static int find_unneeded(struct survey *survey, struct bfs_err *err)
{
    if (!index_keys(&survey->keys, &survey->unneeded))
        return bfs_err_memory(err);
    return survey->link->format->visit_needed(survey->link->lake, spare, survey, err);
}

/* Removes those in `doomed`, or with NULL all, and lists the others in *rest. */
static int remove_unneeded(const struct survey *survey, const struct bfs_map *doomed,
                           struct bfs_buffer *rest, struct bfs_err *err)
{
    struct bfs_warehouse *warehouse = survey->link->lake->warehouse;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < survey->unneeded.capacity; i++) {
        const char *key = survey->unneeded.slots[i].value;
        if (key == NULL)
            continue;
        if (doomed != NULL && bfs_map_get(doomed, bfs_slice_of(key)) == NULL)
            bfs_buffer_put(rest, key, strlen(key) + 1);
        else if ((rc = bfs_link_check(survey->link, err)) == 0)
            rc = warehouse->operations->remove(warehouse, key, err);
    }
    return rc < 0 || rest == NULL ? rc : bfs_buffer_check(rest, err);
}

static int remove_with_grace(const struct survey *survey, struct bfs_sweeper *sweeper,
                             struct bfs_err *err)
{
    struct bfs_map doomed = { 0 };
    struct bfs_buffer rest = { 0 };
    int rc = index_keys(&sweeper->doomed, &doomed) ? remove_unneeded(survey, &doomed, &rest, err)
                                                   : bfs_err_memory(err);
    bfs_map_free(&doomed);
    bfs_buffer_free(&sweeper->doomed);
    sweeper->may_have_expired = rc < 0 || rest.size > 0;
    if (rc < 0)
        bfs_buffer_free(&rest);
    sweeper->doomed = rest;
    return rc;
}

static int sweep_expired(struct survey *survey, struct bfs_sweeper *sweeper, struct bfs_err *err)
{
    int64_t started_ms = bfs_clock_steady_ms();
    int rc = find_unneeded(survey, err);
    int64_t took_ms = bfs_clock_steady_ms() - started_ms;
    sweeper->due_ms = started_ms + BFS_MAX(took_ms * REST_FACTOR, GRACE_MS);
    return rc < 0 ? rc : remove_with_grace(survey, sweeper, err);
}

/* Where snapshots expire, a stray cannot be told from their files, and waits like them. */
static int sweep_strays(struct survey *survey, struct bfs_sweeper *sweeper, struct bfs_err *err)
{
    if (!shows_strays(survey))
        return 0;
    if (bfs_link_expires_snapshots(survey->link) || sweeper->may_have_expired) {
        sweeper->may_have_expired = true;
        return 0;
    }
    int rc = find_unneeded(survey, err);
    return rc < 0 ? rc : remove_unneeded(survey, NULL, NULL, err);
}

int bfs_sweep(struct bfs_link *link, struct bfs_sweeper *sweeper, struct bfs_err *err)
{
    if (link->lake->forbids_removal) {
        sweeper->may_have_expired = false;
        bfs_buffer_clear(&sweeper->doomed);
        return 0;
    }
    bool is_due = bfs_sweeper_is_due(sweeper, bfs_clock_steady_ms());
    if (!is_due && !sweeper->may_have_strays)
        return 0;
    struct survey survey = { .link = link };
    int rc = list_own(&survey, err);
    if (rc == -ENOTSUP) { /* the warehouse removes orphans by itself */
        sweeper->may_have_strays = sweeper->may_have_expired = false;
        free_survey(&survey);
        return 0;
    }
    if (rc == 0)
        rc = is_due ? sweep_expired(&survey, sweeper, err) : sweep_strays(&survey, sweeper, err);
    if (rc == 0)
        sweeper->may_have_strays = survey.has_later_files;
    free_survey(&survey);
    return rc;
}

int bfs_sweep_at_once(struct bfs_link *link, struct bfs_err *err)
{
    struct survey survey = { .link = link };
    int rc = list_own(&survey, err);
    if (rc == 0)
        rc = find_unneeded(&survey, err);
    if (rc == 0)
        rc = remove_unneeded(&survey, NULL, NULL, err);
    free_survey(&survey);
    return rc;
}
