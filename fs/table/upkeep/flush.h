/* The steps of a flush that a load shares with a table. bfs_table_flush() is in upkeep.h. */
#pragma once

#include "fs/table/contents.h"
#include "fs/table/upkeep/filing.h"

/* Under the contents' lock: seals and lists the pieces in memory, all of which are after a seq. */
int bfs_flush_seal(struct bfs_contents *contents, uint64_t after_seq, bfs_piece_list *out,
                   struct bfs_err *err);
/* Under no lock: sorts the list, and writes a durable row group for each piece, on up to so many
 * threads. */
int bfs_flush_write(bfs_piece_list *pieces, size_t threads, struct bfs_filing *filing,
                    struct bfs_err *err);
/* Under the contents' lock: points the pieces at their row groups. */
void bfs_flush_adopt(struct bfs_contents *contents, const bfs_piece_list *pieces,
                     const struct bfs_filing *filing);
