/* `bucketfs help options`, which is also docs/options.md. */
#pragma once

#include <stdio.h>

/* Prints every table option and mount option as Markdown, from the tables that declare them. */
void bfs_reference_print(FILE *out);
