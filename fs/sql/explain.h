/* The result of EXPLAIN: a row for each step of a scan, with what reached it and what it skipped.
 */
#pragma once

#include "fs/sql/result.h"
#include "fs/table/scan.h"

/* Unless the scan was run, the steps that read files have NULLs. The caller closes *out, even
 * after a failure. */
int bfs_explain_scan(const struct bfs_scan_counts *counts, bool was_run, struct bfs_result **out,
                     struct bfs_err *err);
