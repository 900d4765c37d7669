#include "fs/table/report.h"

#include "fs/table/report_ring.h"
#include "fs/table/state.h"
#include "layout/base/clock.h"
#include "layout/base/event.h"

enum {
    KEPT_REPORTS = 100
};

struct bfs_reports {
    pthread_mutex_t lock; /* protects all below */
    size_t count;         /* ever made */
    char *lines[KEPT_REPORTS];
};

struct bfs_reports *bfs_reports_create(void)
{
    struct bfs_reports *reports = calloc(1, sizeof(*reports));
    if (reports != NULL)
        pthread_mutex_init(&reports->lock, NULL);
    return reports;
}

void bfs_reports_free(struct bfs_reports *reports)
{
    if (reports == NULL)
        return;
    for (size_t i = 0; i < KEPT_REPORTS; i++)
        free(reports->lines[i]);
    pthread_mutex_destroy(&reports->lock);
    free(reports);
}

static void keep(struct bfs_reports *reports, const char *line)
{
    char *copy = strdup(line);
    if (copy == NULL)
        return;
    pthread_mutex_lock(&reports->lock);
    char **slot = &reports->lines[reports->count++ % KEPT_REPORTS];
    free(*slot);
    *slot = copy;
    pthread_mutex_unlock(&reports->lock);
}

static void put_time(struct bfs_buffer *out)
{
    char text[BFS_SCALAR_TEXT_BYTES];
    struct bfs_value now = { .integer = bfs_clock_now_us() / BFS_SECOND_US * BFS_SECOND_US };
    bfs_buffer_put(out, text,
                   bfs_print_scalar((struct bfs_type){ .kind = BFS_TIMESTAMP_LTZ }, &now, text));
}

void bfs_report(struct bfs_store *store, struct bfs_table *table, pid_t pid,
                const struct bfs_err *err)
{
    struct bfs_buffer line = { 0 };
    put_time(&line);
    if (pid != 0)
        bfs_buffer_printf(&line, " pid %d ", (int)pid);
    else
        bfs_buffer_put_text(&line, " daemon ");
    size_t sentence_at = line.size;
    if (table != NULL) {
        struct bfs_definition *definition = bfs_table_definition(table);
        bfs_buffer_printf(&line, "%s: ", definition->name);
        bfs_definition_release(definition);
    }
    bfs_buffer_put_text(&line, err->text);

    if (bfs_buffer_terminate(&line) != NULL) {
        keep(store->reports, line.data);
        if (table != NULL)
            keep(table->reports, line.data);
        if (pid == 0)
            bfs_event("%s", line.data + sentence_at);
    }
    bfs_buffer_free(&line);
}

void bfs_report_print(struct bfs_store *store, struct bfs_table *table, struct bfs_buffer *out)
{
    struct bfs_reports *reports = table != NULL ? table->reports : store->reports;
    pthread_mutex_lock(&reports->lock);
    size_t first = reports->count - BFS_MIN(reports->count, (size_t)KEPT_REPORTS);
    for (size_t i = first; i < reports->count; i++)
        bfs_buffer_printf(out, "%s\n", reports->lines[i % KEPT_REPORTS]);
    pthread_mutex_unlock(&reports->lock);
}
