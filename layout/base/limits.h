/* The limits that users are told of. Whatever enforces one names it in its refusal. */
#pragma once

enum {
    BFS_MAX_ROW_BYTES = 16 << 20,
    BFS_MAX_STATEMENT_BYTES = 16 << 20,
    BFS_MAX_COLUMNS = 4096,
    BFS_MAX_NESTING = 128,
    BFS_MAX_NAME_BYTES = 255,
};
