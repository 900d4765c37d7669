/* What became of reading one value. The readers only judge; cell.c puts it into words. */
#pragma once

enum bfs_verdict {
    BFS_VERDICT_GOOD,
    BFS_VERDICT_MALFORMED,
    BFS_VERDICT_OUT_OF_RANGE,
    BFS_VERDICT_TOO_PRECISE,    /* a digit past the type's last is not zero */
    BFS_VERDICT_OTHER_CURRENCY, /* than its column has shown; so too the next two */
    BFS_VERDICT_OTHER_DATE_ORDER,
    BFS_VERDICT_OTHER_DECIMAL_MARK,
    BFS_VERDICT_NEEDS_DATE_ORDER,
    BFS_VERDICT_NEEDS_DECIMAL_MARK,
    BFS_VERDICT_NEEDS_EPOCH_UNIT,
    BFS_VERDICT_NEEDS_FIRST_YEAR,
};
