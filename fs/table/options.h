/* Table options. Each is declared once, in options.c, and that row drives its parsing, its checks,
 * _options/, SQL and the reference page. */
#pragma once

#include "layout/text/input.h"
#include "layout/text/print.h"

enum bfs_assigner {
    BFS_ASSIGN_STICKY,
    BFS_ASSIGN_ROUND_ROBIN,
};

enum bfs_on_error {
    BFS_ON_ERROR_FAIL,
    BFS_ON_ERROR_SKIP
};

enum bfs_final_newline {
    BFS_NEWLINE_OPTIONAL,
    BFS_NEWLINE_REQUIRED
};

/* Positions in the schema. */
struct bfs_column_list {
    size_t count;
    size_t *columns;
};

/* What the options come to. A choice is held as its place in the option's list of words. */
struct bfs_config {
    int64_t bucket_count;
    struct bfs_column_list bucket_key;
    int bucket_function;
    int assigner; /* enum bfs_assigner */
    int format;   /* enum bfs_format */

    struct bfs_input_options input;
    int on_error;      /* enum bfs_on_error */
    int final_newline; /* enum bfs_final_newline */
    int64_t rejects_max_bytes;
};

enum bfs_option_type {
    BFS_OPTION_INTEGER,  /* int64_t */
    BFS_OPTION_CHOICE,   /* int */
    BFS_OPTION_COLUMNS,  /* struct bfs_column_list */
    BFS_OPTION_BOOLEAN,  /* bool */
    BFS_OPTION_DURATION, /* int64_t, in milliseconds */
    BFS_OPTION_SIZE,     /* int64_t, in bytes */
    BFS_OPTION_NUMBER,   /* double */
    BFS_OPTION_TEXT,     /* char *, owned; NULL while it is unset */
};

struct bfs_option {
    const char *name;
    const char *aliases[3]; /* other systems' spellings */
    const char *fallback;   /* the value while it is unset; "" for none */
    int64_t min;
    int64_t max;
    const char *choices[8];
    enum bfs_option_type type;
    bool fixed;    /* only at creation, or in a draft */
    size_t offset; /* in struct bfs_config */
    const char *help;
};

/* One change to an option. A NULL or empty value resets it. */
struct bfs_setting {
    const char *name;
    const char *value;
};

/* The options in turn, then NULL. */
const struct bfs_option *bfs_option_at(size_t index);
/* By name or alias. An unknown name is -EINVAL, with a sentence that offers the nearest. */
int bfs_option_find(const char *name, const struct bfs_option **out, struct bfs_err *err);

/* The names in a column list's value, one a call: returns whether another follows. A name in
 * backticks may hold commas, and two backticks for one. */
bool bfs_option_take_name(struct bfs_slice *rest, struct bfs_buffer *name);
void bfs_option_put_name(const char *name, struct bfs_buffer *out);

/* Parses value into config, and appends its one canonical spelling to *canonical. */
int bfs_option_parse(const struct bfs_option *option, struct bfs_slice value,
                     const struct bfs_schema *schema, struct bfs_config *config,
                     struct bfs_buffer *canonical, struct bfs_err *err);
void bfs_config_free(struct bfs_config *config);
