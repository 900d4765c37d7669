#include <criterion/criterion.h>

#include "fs/sql/show_create.h"
#include "tests/unit/sql/reading.h"
#include "tests/unit/support/random.h"

/* Never empty. The caller frees it. */
static char *awkward_text(struct test_random *random)
{
    const char *pieces[] = { "a",  "`",       "'",          "\"",  "\\",          ";",
                             "\n", "--",      "/*",         " ",   "1",           "é",
                             ".",  ")",       "x",          "%s",  "if",          "select",
                             "to", "primary", "constraint", "key", "\xef\xbb\xbf" };
    struct bfs_buffer text = { 0 };
    for (uint64_t count = 1 + test_random_below(random, 3); count > 0; count--)
        bfs_buffer_put_text(&text, pieces[test_random_below(random, BFS_COUNT(pieces))]);
    cr_assert_not_null(bfs_buffer_terminate(&text));
    return text.data;
}

static struct bfs_schema *awkward_schema(struct test_random *random)
{
    struct bfs_schema *types = test_schema_of_every_type();
    struct bfs_schema *schema = bfs_schema_create();
    for (size_t i = 0; i < types->count; i++) {
        char *name = awkward_text(random);
        char *comment = awkward_text(random);
        struct bfs_field field = { .name = name,
                                   .type = types->fields[i].type,
                                   .not_null = test_random_below(random, 2),
                                   .comment = comment };
        struct bfs_err err;
        cr_assert_eq(bfs_schema_add(schema, &field, &err), 0);
        free(name);
        free(comment);
    }
    bfs_schema_release(types);
    return schema;
}

static void assert_same_columns(const struct bfs_sql_create *create,
                                const struct bfs_schema *schema)
{
    cr_assert_eq(create->columns.count, schema->count);
    for (size_t i = 0; i < schema->count; i++) {
        const struct bfs_sql_column *column = &create->columns.items[i];
        const struct bfs_field *field = &schema->fields[i];
        cr_assert_str_eq(column->name.text, field->name);
        cr_assert_str_eq(column->comment.text, field->comment);
        cr_assert(bfs_type_equal(column->type, field->type) && column->not_null == field->not_null);
    }
}

Test(show_create, any_definition_parses_back_to_itself)
{
    struct test_random random = test_random_start("show_create");
    for (int round = 0; round < 300; round++) {
        char *value = awkward_text(&random);
        struct bfs_setting settings[] = { { "bucket.key", value }, { "bucket.num", "7" } };
        struct bfs_definition definition = {
            .name = awkward_text(&random),
            .comment = awkward_text(&random),
            .schema = awkward_schema(&random),
            .partitioning = { .count = 2, .keys = { { .column = 3 }, { .column = 0 } } },
            .settings = { settings, 1 + round % 2, BFS_COUNT(settings) },
            .config.bucket_count = 7,
        };
        definition.queryable = definition.schema;
        struct bfs_buffer text = { 0 };
        bfs_sql_show_create(&definition, &text);

        struct bfs_script script = { 0 };
        const struct bfs_sql_statement *parsed = test_parse(&script, bfs_buffer_terminate(&text));
        cr_assert_str_eq(parsed->table.text, definition.name);
        cr_assert_str_eq(parsed->create.comment.text, definition.comment);
        assert_same_columns(&parsed->create, definition.schema);
        cr_assert_eq(parsed->create.partition_keys.count, 2);
        cr_assert_str_eq(parsed->create.partition_keys.items[0].column.text,
                         definition.schema->fields[3].name);
        cr_assert_eq(parsed->options.count, 2);
        cr_assert_str_eq(parsed->options.items[0].value.text, "7");
        cr_assert_str_eq(parsed->options.items[1].value.text, value);

        bfs_script_free(&script);
        bfs_buffer_free(&text);
        bfs_schema_release(definition.schema);
        free(definition.name);
        free(definition.comment);
        free(value);
    }
}
