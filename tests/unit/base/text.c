#include <criterion/criterion.h>
#include <locale.h>
#include <wchar.h>

#include "layout/base/array.h"
#include "layout/base/error.h"
#include "layout/base/suggest.h"
#include "layout/base/units.h"
#include "layout/base/utf8.h"

Test(error, a_sentence_is_one_printable_line_whatever_goes_in)
{
    struct bfs_err err;
    cr_assert_eq(bfs_err_set(&err, -EINVAL, "%s", "a\n\t\x1b[2J\xff\xc2\x9b é"), -EINVAL);
    cr_assert_str_eq(err.text, "a\\n\\t\\x1b[2J\\xff\\xc2\\x9b é");
    cr_assert_str_eq(bfs_show((struct bfs_slice){ "a\0b", 3 }).text, "a\\x00b");
}

Test(error, context_goes_before_and_the_system_reason_after)
{
    struct bfs_err err;
    cr_assert_eq(bfs_err_system(&err, -ENOENT, "cannot open %s", "x\n"), -ENOENT);
    bfs_err_wrap(&err, "table %d", 7);
    cr_assert_str_eq(err.text, "table 7: cannot open x\\n: No such file or directory");
}

Test(error, long_text_is_cut_between_characters)
{
    struct bfs_err err = { "" };
    for (int i = 0; i < 500; i++)
        bfs_err_append(&err, "東");
    bfs_err_wrap(&err, "context");
    struct bfs_shown shown = bfs_show(bfs_slice_of(err.text));
    cr_assert(bfs_utf8_is_printable(bfs_slice_of(err.text)));
    cr_assert(bfs_utf8_is_printable(bfs_slice_of(shown.text)));
    cr_assert_str_eq(err.text + strlen(err.text) - 3, "...");
    cr_assert_str_eq(shown.text + strlen(shown.text) - 3, "...");
}

Test(utf8, every_code_point_is_written_and_accepted_as_the_c_library_has_it)
{
    cr_assert_not_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (uint32_t point = 0; point <= 0x10FFFF; point++) {
        char ours[4];
        char theirs[8];
        struct bfs_slice text = { ours, bfs_utf8_encode(point, ours) };
        size_t size = wcrtomb(theirs, (wchar_t)point, &(mbstate_t){ 0 });
        bool agrees = size == (size_t)-1
                          ? bfs_utf8_character_size(text) == 0
                          : bfs_slice_equal(text, (struct bfs_slice){ theirs, size }) &&
                                bfs_utf8_character_size(text) == size && bfs_utf8_length(text) == 1;
        if (!agrees)
            cr_assert_fail("U+%04X", point);
    }
}

Test(utf8, the_valid_prefix_ends_at_the_first_bad_form)
{
    static const char *const texts[] = {
        "nine byte\x80",         "nine byte\xc0\xaf",         "nine byte\xe0\x9f\xbf",
        "nine byte\xed\xa0\x80", "nine byte\xf0\x8f\xbf\xbf", "nine byte\xf4\x90\x80\x80",
        "nine byte\xe6\x9d",     "nine byte\xe6\x9d and on",
    };
    for (size_t i = 0; i < BFS_COUNT(texts); i++)
        cr_assert_eq(bfs_utf8_valid_prefix(bfs_slice_of(texts[i])), 9, "text %zu", i);
}

Test(units, numbers_are_read_whole_or_refused)
{
    static const struct {
        bool (*parse)(struct bfs_slice text, int64_t *out);
        const char *text;
        bool valid;
        int64_t value;
    } cases[] = {
        { bfs_units_integer, "-12", true, -12 },
        { bfs_units_integer, "9223372036854775807", true, INT64_MAX },
        { bfs_units_integer, "-9223372036854775808", true, INT64_MIN },
        { bfs_units_integer, "9223372036854775808", false, 0 },
        { bfs_units_integer, "-9223372036854775809", false, 0 },
        { bfs_units_integer, "-", false, 0 },
        { bfs_units_integer, "", false, 0 },
        { bfs_units_integer, "1x", false, 0 },
        { bfs_units_size, "4096", true, 4096 },
        { bfs_units_size, "2 GiB", true, INT64_C(2) << 30 },
        { bfs_units_size, "9000000T", false, 0 },
        { bfs_units_size, "1.5M", false, 0 },
        { bfs_units_size, "-1", false, 0 },
        { bfs_units_duration, "0", true, 0 },
        { bfs_units_duration, "3min", true, 180000 },
        { bfs_units_duration, "250MS", true, 250 },
        { bfs_units_duration, "3w", true, 21 * INT64_C(86400000) },
        { bfs_units_duration, "6 months", true, 180 * INT64_C(86400000) },
        { bfs_units_duration, "1y", true, 365 * INT64_C(86400000) },
        { bfs_units_duration, "5", false, 0 },
    };
    for (size_t i = 0; i < BFS_COUNT(cases); i++) {
        int64_t value = 0;
        bool valid = cases[i].parse(bfs_slice_of(cases[i].text), &value);
        cr_expect(valid == cases[i].valid && (!valid || value == cases[i].value), "%s",
                  cases[i].text);
    }
}

Test(suggest, only_a_near_name_is_close)
{
    struct bfs_suggestion typo = { .typed = bfs_slice_of("REGON") };
    bfs_suggest_offer(&typo, "amount");
    cr_assert_not(bfs_suggest_is_close(&typo));
    bfs_suggest_offer(&typo, "region");
    bfs_suggest_offer(&typo, "regional");
    cr_assert(bfs_suggest_is_close(&typo));
    cr_assert_str_eq(typo.nearest, "region");
}
