/* For targets whose input is a list of edits to sound bytes, which then get a new checksum. */
#pragma once

#include "layout/base/cursor.h"
#include "tests/fuzz/target.h"

/* Takes four bytes of the input: where, how, and with what. */
void fuzz_edit(struct bfs_cursor *input, struct bfs_buffer *bytes);
