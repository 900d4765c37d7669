#include "tests/faults/world.h"

#include <stdarg.h>

#include "fs/sql/session.h"
#include "tests/faults/require.h"

struct world world;
const char *const table_names[TABLES] = { "appends", "keyed" };
const char *const spare_names[3] = { NULL, "spare", "renamed" };

void world_trace(const char *format, ...)
{
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    if (world.trace_bytes + sizeof(line) + 1 >= sizeof(world.trace))
        world.trace_bytes = 0;
    world.trace_bytes += (size_t)sprintf(world.trace + world.trace_bytes, "%s\n", line);
}

int world_open(struct bfs_err *err)
{
    int rc = bfs_store_open(world.store_path, &BFS_STORE_DEFAULTS, &world.store, err);
    if (rc == 0)
        rc = bfs_tiering_start(world.store, &world.lake, &world.tiering, err);
    if (rc < 0)
        world_close();
    return rc;
}

bool world_close(void)
{
    struct bfs_err ignored;
    for (int table = 0; table < TABLES; table++) {
        for (int writer = 0; writer < WRITERS; writer++) {
            bfs_writer_close(world.writers[table][writer]);
            world.writers[table][writer] = NULL;
        }
    }
    memset(world.earlier, 0, sizeof(world.earlier));
    bfs_tiering_stop(world.tiering);
    int rc = bfs_store_close(world.store, &ignored);
    world.tiering = NULL;
    world.store = NULL;
    return rc == 0;
}

/* A query that fails while it is read says so in its text. */
static int read_answer(struct bfs_sql_session *session, struct bfs_buffer *answer,
                       struct bfs_err *err)
{
    for (size_t before = SIZE_MAX; before != answer->size;) {
        before = answer->size;
        int rc = bfs_sql_session_read(session, 1 << 16, answer, err);
        if (rc < 0)
            return rc;
    }
    const char *text = bfs_buffer_terminate(answer);
    if (text == NULL)
        return bfs_err_memory(err);
    const char *failure = strstr(text, "ERROR: ");
    return failure == NULL ? 0 : bfs_err_set(err, -EIO, "%s", failure);
}

int world_run(const char *statement, struct bfs_buffer *answer, struct bfs_err *err)
{
    struct bfs_sql_session_config config = { .store = world.store, .keep_results = answer != NULL };
    struct bfs_sql_session *session;
    int rc = bfs_sql_session_open(&config, &session, err);
    if (rc < 0)
        return rc;
    rc = bfs_sql_session_write(session, bfs_slice_of(statement), 1, err);
    if (rc == 0 && answer != NULL)
        rc = read_answer(session, answer, err);
    bfs_sql_session_close(session);
    return rc;
}

const char *note_of(int version)
{
    static char note[LONG_NOTE_BYTES + 16];
    size_t digits = (size_t)sprintf(note, "%d", version);
    size_t padding = version % 23 == 0 ? LONG_NOTE_BYTES : (size_t)(version % 7 * 20 + 1);
    memset(note + digits, 'a' + version % 26, padding);
    note[digits + padding] = '\0';
    return note;
}
