/* A subcommand's words: flags and operands in any order, and only operands after "--". */
#pragma once

#include "layout/base/error.h"

struct bfs_flag {
    const char *name; /* "--name VALUE" or "--name=VALUE"; NULL ends a list */
    char letter;      /* "-n VALUE" or "-nVALUE"; 0 for none */
    bool has_value;
    int (*apply)(void *settings, const char *value, struct bfs_err *err);
};

struct bfs_operand {
    const char *name; /* as in the synopsis; NULL ends a list */
    const char **value;
    bool optional; /* else it may not be empty either */
    bool repeats;  /* the last, optional one: value is a zeroed array with room for every word */
};

/* Applies each flag to settings and points each operand at its word. flags may be NULL. */
int bfs_arguments_parse(char **words, const struct bfs_flag *flags, void *settings,
                        const struct bfs_operand *operands, struct bfs_err *err);
bool bfs_arguments_ask_for_help(char **words);
