/* The body of the targets for row parsers. */
#pragma once

#include "layout/text/parser.h"
#include "tests/fuzz/target.h"

/* The input's first three bytes choose the columns and the options, and "000" is the plainest
 * choice. The rest must give the same rows wherever it is cut and in every gear of the parser, and
 * those rows must read back equal once printed. */
void fuzz_rows(enum bfs_input_form form, const uint8_t *data, size_t size_bytes);
