/* What a record at the start of a stream says about the rest. */
#pragma once

#include "layout/base/error.h"
#include "layout/text/input.h"

/* Whether a record that is not blank is JSON, rather than delimited text. */
bool bfs_sniff_is_json(struct bfs_slice text);
/* Whether a record is an array with nothing in it. */
bool bfs_sniff_is_empty_array(struct bfs_slice text);
/* Whether a record is a spreadsheet's "sep=;" line. Only then is *delimiter set. */
bool bfs_sniff_separator(struct bfs_slice text, char *delimiter);
/* -EINVAL if a record opens an HTML or XML document. */
int bfs_sniff_check_markup(struct bfs_slice text, struct bfs_err *err);
/* What input.delimiter says, or NUL. */
char bfs_sniff_delimiter_of(const struct bfs_input_options *options);
