/* The table that a load goes into, made or brought in line with the command's flags. */
#pragma once

#include <limits.h>

#include "layout/base/array.h"
#include "layout/row/schema.h"
#include "tools/command/input_file.h"

/* Zeroed, nothing is asked of it. Its strings are borrowed. */
struct bfs_destination {
    char folder[PATH_MAX];
    char mount[PATH_MAX];
    const char *name;
    bool may_create;
    bool is_dry_run;
    struct bfs_schema *declared;          /* owned, or NULL: the columns whose types are given */
    BFS_ARRAY(const char *) partitioning; /* each a list, as typed */
    BFS_ARRAY(const char *) settings;     /* KEY=VALUE */
    struct bfs_schema *partitioned;       /* retained, or NULL: it owns names in `partitioning` */
    bool created;
};

/* Sets folder, mount and name, and checks that the mount answers. */
int bfs_destination_locate(struct bfs_destination *destination, const char *path,
                           struct bfs_err *err);
/* Takes NAME:TYPE. */
int bfs_destination_declare(struct bfs_destination *destination, const char *column,
                            struct bfs_err *err);
/* Creates the table for the sources, and says how; or checks its partitioning and its declared
 * columns, and applies the settings. A dry run only says. */
int bfs_destination_prepare(struct bfs_destination *destination, struct bfs_input_file *sources,
                            size_t count, struct bfs_err *err);
/* Removes a table that was created here, unless someone has given it rows. err holds the failure
 * that led to this, and is added to if the table stays. */
void bfs_destination_withdraw(const struct bfs_destination *destination, struct bfs_err *err);
void bfs_destination_free(struct bfs_destination *destination);
