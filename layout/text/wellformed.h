/* Whether a bad record that spans lines is one row with a fault in it, or several lines that a
 * stray quote or bracket has joined. Only the second is read again line by line: the inner lines
 * of the first may look like rows, and nobody wrote them as such. */
#pragma once

#include "layout/text/delimited.h"

/* delimited is NULL for JSON. */
bool bfs_wellformed_is_one_row(const struct bfs_record *record,
                               const struct bfs_delimited *delimited);
