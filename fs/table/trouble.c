#include "fs/table/trouble.h"

#include <inttypes.h>

#include "fs/table/state.h"
#include "layout/base/clock.h"
#include "layout/base/event.h"

enum {
    PERIOD_MS = 600000,
    SPELLS_IN_PERIOD = 3,
};

struct trouble {
    const char *doing;
    uint64_t failures; /* in a row */
    bool is_logged;    /* its last line says that it fails */
    int spells;        /* logged in this period */
    int64_t period_end_ms;
};

struct bfs_troubles {
    pthread_mutex_t lock;            /* protects all below */
    BFS_ARRAY(struct trouble) known; /* the work that has ever failed */
};

/* What there is to log. */
struct news {
    bool has_begun;
    bool is_last;            /* of its period */
    uint64_t ended_failures; /* or 0 */
};

struct bfs_troubles *bfs_troubles_create(void)
{
    struct bfs_troubles *troubles = calloc(1, sizeof(*troubles));
    if (troubles != NULL)
        pthread_mutex_init(&troubles->lock, NULL);
    return troubles;
}

void bfs_troubles_free(struct bfs_troubles *troubles)
{
    if (troubles == NULL)
        return;
    pthread_mutex_destroy(&troubles->lock);
    free(troubles->known.items);
    free(troubles);
}

static struct trouble *find(struct bfs_troubles *troubles, const char *doing, bool adds)
{
    for (size_t i = 0; i < troubles->known.count; i++) {
        if (strcmp(troubles->known.items[i].doing, doing) == 0)
            return &troubles->known.items[i];
    }
    if (!adds || !BFS_PUSH(&troubles->known, (struct trouble){ .doing = doing }))
        return NULL;
    return &troubles->known.items[troubles->known.count - 1];
}

static struct news count_failure(struct trouble *trouble)
{
    int64_t now_ms = bfs_clock_steady_ms();
    trouble->failures++;
    if (!trouble->is_logged && now_ms >= trouble->period_end_ms) {
        trouble->period_end_ms = now_ms + PERIOD_MS;
        trouble->spells = 0;
    }
    if (trouble->is_logged || trouble->spells == SPELLS_IN_PERIOD)
        return (struct news){ 0 };
    trouble->is_logged = true;
    trouble->spells++;
    return (struct news){ .has_begun = true, .is_last = trouble->spells == SPELLS_IN_PERIOD };
}

static struct news count_success(struct trouble *trouble)
{
    struct news news = { .ended_failures = trouble->is_logged ? trouble->failures : 0 };
    trouble->failures = 0;
    trouble->is_logged = false;
    return news;
}

static struct news count(struct bfs_troubles *troubles, const char *doing, int rc)
{
    struct news news = { 0 };
    pthread_mutex_lock(&troubles->lock);
    struct trouble *trouble = find(troubles, doing, rc < 0);
    if (trouble != NULL)
        news = rc < 0 ? count_failure(trouble) : count_success(trouble);
    pthread_mutex_unlock(&troubles->lock);
    return news;
}

static void tell(struct news news, const char *subject, const char *doing, int rc, const char *hint)
{
    if (news.has_begun)
        bfs_event_failure("%s cannot %s: %s; %s%s", subject, doing, strerror(-rc), hint,
                          news.is_last ? " (repeats are left out for up to ten minutes)" : "");
    else if (news.ended_failures > 0)
        bfs_event("%s can %s again, after %" PRIu64 " failure%s", subject, doing,
                  news.ended_failures, news.ended_failures == 1 ? "" : "s");
}

void bfs_trouble_note(struct bfs_table *table, const char *doing, int rc)
{
    struct news news = table->dropped ? (struct news){ 0 } : count(table->troubles, doing, rc);
    if (!news.has_begun && news.ended_failures == 0)
        return;
    struct bfs_err subject;
    struct bfs_definition *definition = bfs_table_definition(table);
    bfs_err_format(&subject, "table %s:", definition->name);
    bfs_definition_release(definition);
    tell(news, subject.text, doing, rc, "its _errors says more");
}

void bfs_trouble_note_of_store(struct bfs_store *store, const char *doing, int rc)
{
    tell(count(store->troubles, doing, rc), "the store", doing, rc,
         "writes may be refused while that lasts");
}
