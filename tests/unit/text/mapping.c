/* Which column each cell or key goes to. */
#include <criterion/criterion.h>

#include "tests/unit/text/harness.h"

#define PEOPLE "name STRING, city STRING, note STRING"
#define PAIRS "key STRING, value STRING"

Test(mapping, a_header_maps_by_name_ignoring_case_order_and_spaces)
{
    test_expect(PEOPLE, " CITY ; Name\nOslo;Ann, B\n", "\"Ann, B\",Oslo,\n");
    test_expect(PEOPLE, "\"note\", \"name\"\nx,Ann\n", "Ann,,x\n");
    test_expect(PEOPLE, "city\nOslo\n", ",Oslo,\n");
}

Test(mapping, a_later_header_takes_over)
{
    struct bfs_parser_config config = { .schema = test_schema(PAIRS),
                                        .options.header = BFS_HEADER_REPEATED };
    test_expect_with(&config, "key,value\nk,1\n\xEF\xBB\xBFvalue,key\n2,j\n", "k,1\nj,2\n");
    bfs_schema_release(config.schema);
    test_expect(PAIRS, "key,value\nk,1\nvalue|key\n2|j\n", "k,1\nj,2\n");
    config.schema = test_schema("word STRING");
    test_expect_with(&config, "word\nash\nword\nWord\n", "ash\nWord\n");
    bfs_schema_release(config.schema);
}

Test(mapping, a_misspelt_header_is_no_row_and_nothing_is_read_under_it)
{
    test_expect(PEOPLE, "city,nmae,note\nOslo,Ann,x\nname\n",
                "line 1: *header*'nmae'*'name'*\nline 2: *header on line 1*\nline 3: *\n");
    test_expect(PAIRS, "key,price\n", "line 1: *header*'price'*\n");
    test_expect(PEOPLE, "name,cty,notes\n", "line 1: *header*\n");
    test_expect(PEOPLE, "name,NAME\n", "line 1: *twice*\n");
    test_expect(PEOPLE, "Ann,Oslo,x\ncity,nmae,note\n", "Ann,Oslo,x\nline 2: *header*\n");
    test_expect(PAIRS, "kye,vaule\n", "line 1: *header*\n");
}

Test(mapping, a_row_may_mention_a_column)
{
    test_expect(PEOPLE, "Ann,Oslo,note\n", "Ann,Oslo,note\n");
    test_expect(PAIRS, "key,42\nkey,ash\nkey,key\n", "key,42\nkey,ash\nkey,key\n");
    test_expect("k STRING, v STRING", "k,x\n", "k,x\n");
    test_expect(PAIRS, "key1,value1\n", "key1,value1\n");
}

Test(mapping, one_row_is_enough_to_find_the_delimiter_or_to_refuse)
{
    test_expect("id INT, name STRING", "1\tash, young\n", "1,\"ash, young\"\n");
    test_expect("id INT, name STRING", "1,a|b\n", "1,\"a|b\"\n");
    test_expect(PAIRS, "k,\"a;b\"\n", "k,\"a;b\"\n");
    test_expect(PAIRS, "k,a;b\n", "line 1: *input.delimiter*\n");
    test_expect("price DOUBLE, city STRING", "1,5;Bonn\n", "line 1: *\n");
    test_expect("id INT, price DOUBLE, city STRING", "7;1,5;Bonn, Nord\n",
                "7,1.5,\"Bonn, Nord\"\n");
    test_expect_as(BFS_INPUT_CSV, PAIRS, "k,a;b\n", "k,\"a;b\"\n");
    test_expect_as(BFS_INPUT_TSV, PAIRS, "{k,a\tb\n\t\n", "\"{k,a\",b\n,\n");
}

Test(mapping, a_table_of_one_column_does_not_swallow_wider_rows)
{
    test_expect("word STRING", "a,b\n\"a,b\"\na;b\n", "line 1: *2 cells*\n\"a,b\"\n\"a;b\"\n");
    test_expect("word STRING", "a|b\n", "\"a|b\"\n");
}

Test(mapping, an_empty_line_is_null_only_in_rows_of_one_cell)
{
    test_expect("id INT", "\n\n1\n\n2\n", "\n\n1\n\n2\n");
    test_expect("id INT", "\n", "\n");
    test_expect("id INT", "\nid\n\n1\n", "\n1\n");
    test_expect("id INT", "\n{\"id\":1}\n\n", "1\n");
    test_expect("id INT!", "\n1\n\n", "1\n");
    test_expect(PAIRS, "\nk,1\n\n  \n", "k,1\n");
}

Test(mapping, presets_fill_only_what_is_left_out)
{
    struct bfs_value day = { .bytes = bfs_slice_of("mon") };
    const struct bfs_value *presets[] = { NULL, &day, NULL };
    struct bfs_parser_config config = { .schema = test_schema("id INT, day STRING, note STRING"),
                                        .presets = presets };
    test_expect_with(&config, "1,x\n", "1,mon,x\n");
    test_expect_with(&config, "1,tue,x\n2,tue\n", "1,tue,x\nline 2: *rows before it have 3*\n");
    test_expect_with(&config, "note\nx\n", ",mon,x\n");
    test_expect_with(&config, "{\"id\":1}\n{\"day\":null}\n", "1,mon,\n,,\n");
    bfs_schema_release(config.schema);
}

Test(mapping, json_keys_come_in_any_order_and_only_once)
{
    test_expect(PAIRS,
                "{ \"VALUE\" : 1 , \"k\\u0065y\":2}\n{}\n{\"key\":1,\"Key\":2}\n{\"colour\":1}\n"
                "{\"key\":1}{\"key\":2}\n{\"key\":1,}\n{\"key\":\"a\nk,1\n",
                "2,1\n,\nline 3: *twice*\nline 4: *'colour'*\n1,\n2,\nline 6: *\nline 7: *\n"
                "line 8: *\n");
    test_expect("id INT!, note STRING", "{\"note\":1}\n", "line 1: column id: *NOT NULL*\n");
}
