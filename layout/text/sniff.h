/* What kind of stream a record is the start of. */
#pragma once

#include "layout/base/error.h"

/* Whether a record that is not blank is JSON, rather than delimited text. */
bool bfs_sniff_is_json(struct bfs_slice text);
/* -EINVAL if the first record shows a form that is not read, naming it and how to convert it. */
int bfs_sniff_check_encoding(struct bfs_slice text, struct bfs_err *err);
int bfs_sniff_check_json(struct bfs_slice text, struct bfs_err *err);
