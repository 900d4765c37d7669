/* The store under test, and a model of what it should hold. */
#pragma once

#include "fs/service/tier/tiering.h"
#include "fs/table/write/writer.h"

enum {
    APPENDS, /* the table `appends` */
    KEYED,   /* and `keyed` */
    TABLES,
};

enum {
    PARTITIONS = 4, /* a row's is its id modulo this */
    MOST_IDS = 2048,
    KEYS = 48,
    WRITERS = 3, /* of each table */
    LONG_NOTE_BYTES = 9000,
};

/* All ints, so that two can be compared as bytes. */
struct table_state {
    int exists;
    int bucket_count;
    int added_columns;
    int loads;
    int stamps[PARTITIONS]; /* 0 for no partition */
    int versions[MOST_IDS]; /* 0 for no row */
};

struct id_run {
    int first;
    int end;
};

struct expiring_state {
    int exists;
    int has_tag;
    struct id_run rows;
    struct id_run tagged;
};

struct state {
    struct expiring_state expiring;
    struct table_state tables[TABLES];
    int spare; /* 0, or which of its two names a third table has */
};

extern struct world {
    char root[256];
    char store_path[300];
    struct bfs_tiering_options lake;
    struct bfs_store *store; /* or NULL */
    struct bfs_tiering *tiering;
    struct bfs_writer *writers[TABLES][WRITERS]; /* each stays open until it fails */
    int next_id;
    int last_version;
    int next_expiring_id;
    bool has_future_partition;  /* `expiring` was written to while the clock was ahead */
    int load_numbers[MOST_IDS]; /* by version: of the load that wrote it, plus one; or 0 */
    struct {
        uint64_t seq; /* or 0; forgotten at a restart, after which it may stand for another state */
        struct table_state rows;
    } earlier[TABLES];   /* before the last load or deletion */
    char trace[1 << 16]; /* what has been done to this store */
    size_t trace_bytes;
} world;

extern const char *const table_names[TABLES];
extern const char *const spare_names[3];

__attribute__((format(printf, 1, 2))) void world_trace(const char *format, ...);
int world_open(struct bfs_err *err);
/* Returns whether everything was made durable. */
bool world_close(void);
/* With a NULL answer, results are not kept. */
int world_run(const char *statement, struct bfs_buffer *answer, struct bfs_err *err);
/* The text of a row's note, which lasts until the next call. A few are long. */
const char *note_of(int version);

/* observe.c. Each gives up on a failure, and on a row that is there twice or was never written. */

void observe_store(struct state *out);
void observe_lake(int number, int versions[MOST_IDS]);
/* While the store is closed. */
void observe_soundness(void);
