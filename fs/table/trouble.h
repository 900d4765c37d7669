/* Logs work that is tried over and over: a line when it begins to fail, and one when it works
 * again.
 *
 * Of work that fails and recovers by turns, only three spells in ten minutes are logged. The line
 * gives the errno and not the sentence, which may quote a row and so belongs in _errors. */
#pragma once

#include "fs/table/store.h"

struct bfs_troubles;

/* NULL when memory ran out. */
struct bfs_troubles *bfs_troubles_create(void);
/* Accepts NULL. */
void bfs_troubles_free(struct bfs_troubles *troubles);

/* Notes how an attempt went. `doing` is static, and follows "cannot". Under no lock of the table's.
 */
void bfs_trouble_note(struct bfs_table *table, const char *doing, int rc);
void bfs_trouble_note_of_store(struct bfs_store *store, const char *doing, int rc);
