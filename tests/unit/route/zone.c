#include "layout/route/zone.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>

#include "layout/base/array.h"
#include "layout/route/partition.h"
#include "layout/route/zone_rule.h"
#include "layout/text/calendar.h"
#include "tests/unit/support/random.h"

#define YEAR_S INT64_C(31556952)
#define HOUR_US (3600 * BFS_SECOND_US)

static struct bfs_err error;

static const char list_zones[] = "python3 -c 'import zoneinfo\n"
                                 "for name in zoneinfo.available_timezones():\n"
                                 "    if name[0].isupper(): print(name)'";
static const char check_offsets[] =
    "python3 -c 'import sys, zoneinfo, datetime\n"
    "for line in sys.stdin:\n"
    "    name, *numbers = line.split()\n"
    "    zone = zoneinfo.ZoneInfo(name)\n"
    "    for time, offset in zip(numbers[::2], numbers[1::2]):\n"
    "        moment = datetime.datetime.fromtimestamp(int(time), zone)\n"
    "        assert moment.utcoffset().total_seconds() == int(offset), (name, time, offset)'";

static void put_offset(FILE *checker, const struct bfs_zone *zone, int64_t time_s)
{
    fprintf(checker, " %" PRId64 " %d", time_s, bfs_zone_span_at(zone, time_s).offset_s);
}

static void put_changes(FILE *checker, const struct bfs_zone *zone, int first_year, int end_year)
{
    int64_t time_s = bfs_zone_span_at(zone, (first_year - 1970) * YEAR_S).end_s;
    for (; time_s < (end_year - 1970) * YEAR_S; time_s = bfs_zone_span_at(zone, time_s).end_s) {
        put_offset(checker, zone, time_s - 1);
        put_offset(checker, zone, time_s);
    }
}

Test(zone, every_zone_agrees_with_pythons_at_each_change_and_at_random)
{
    struct test_random random = test_random_start("zone");
    FILE *names = popen(list_zones, "r");
    FILE *checker = popen(check_offsets, "w");
    cr_assert(names != NULL && checker != NULL);
    int count = 0;
    for (char name[130]; fscanf(names, "%128s", name) == 1; count++) {
        struct bfs_zone *zone;
        cr_assert_eq(bfs_zone_load(name, &zone, &error), 0, "%s", error.text);
        fputs(name, checker);
        put_changes(checker, zone, 1800, 2045);
        put_changes(checker, zone, 9990, 9995);
        for (int i = 0; i < 100; i++)
            put_offset(checker, zone,
                       (int64_t)test_random_below(&random, 300 * YEAR_S) - 100 * YEAR_S);
        fputc('\n', checker);
        bfs_zone_free(zone);
    }
    cr_assert_gt(count, 300);
    cr_assert_eq(pclose(names), 0);
    cr_assert_eq(pclose(checker), 0);
}

Test(zone, a_name_reaches_only_the_zones_of_the_database)
{
    const char *names[] = { "../zoneinfo/UTC",
                            "Europe/../UTC",
                            "/usr/share/zoneinfo/UTC",
                            "localtime",
                            "right/UTC",
                            "zone.tab",
                            "Europe",
                            "Europe/",
                            "Europe/Atlantis",
                            "" };
    for (size_t i = 0; i < BFS_COUNT(names); i++) {
        struct bfs_zone *zone;
        cr_assert_eq(bfs_zone_load(names[i], &zone, &error), -EINVAL, "%s", names[i]);
        cr_assert_not_null(strstr(error.text, "no such zone"));
    }
}

Test(zone, a_file_cut_short_is_refused)
{
    static char bytes[1 << 16];
    FILE *file = fopen("/usr/share/zoneinfo/Europe/Berlin", "r");
    cr_assert_not_null(file);
    size_t whole = fread(bytes, 1, sizeof(bytes), file);
    fclose(file);
    for (size_t size = 0; size <= whole; size++) {
        struct bfs_zone *zone;
        int rc = bfs_zone_decode((struct bfs_slice){ bytes, size }, &zone, &error);
        cr_assert_eq(rc, size == whole ? 0 : -EINVAL, "%zu bytes", size);
        bfs_zone_free(zone);
    }
}

Test(zone, rules_count_days_with_and_without_the_leap_day)
{
    struct bfs_zone_rule rule;
    int64_t march_s = bfs_calendar_days((struct bfs_date){ 2028, 3, 1 }) * 86400;
    cr_assert(bfs_zone_rule_parse(bfs_slice_of("AAA0BBB,J60/0,J300"), &rule));
    cr_assert_eq(bfs_zone_rule_span_at(&rule, march_s).first_s, march_s);
    cr_assert(bfs_zone_rule_parse(bfs_slice_of("AAA0BBB,59/0,300"), &rule));
    cr_assert_eq(bfs_zone_rule_span_at(&rule, march_s).first_s, march_s - 86400);
    cr_assert_not(bfs_zone_rule_parse(bfs_slice_of("AAA0BBB,M13.1.0,M1.1.0"), &rule));
}

Test(period, every_period_parses_back_and_no_other_text_does)
{
    struct test_random random = test_random_start("period");
    struct bfs_buffer text = { 0 };
    int64_t read;
    for (int i = 0; i < 5000; i++) {
        enum bfs_time_unit unit = i % (BFS_UNIT_YEAR + 1);
        int64_t hours =
            (int64_t)test_random_below(&random, (BFS_LAST_DAY - BFS_FIRST_DAY) * INT64_C(24));
        int64_t period = bfs_period_of(unit, BFS_FIRST_DAY * BFS_DAY_US + hours * HOUR_US);
        const char *format = bfs_period_iso_format(unit);
        bfs_buffer_clear(&text);
        bfs_period_print(unit, format, period, &text);
        cr_assert(bfs_period_parse(unit, format, bfs_buffer_slice(&text), &read));
        cr_assert_eq(read, period);
    }
    bfs_buffer_free(&text);
    const char *others[] = { "2026-02-29T00", "2026-01-01T24", "2026-1-01T00", "2026-01-01T000",
                             "" };
    for (size_t i = 0; i < BFS_COUNT(others); i++)
        cr_assert_not(bfs_period_parse(BFS_UNIT_HOUR, bfs_period_iso_format(BFS_UNIT_HOUR),
                                       bfs_slice_of(others[i]), &read));
    cr_assert_not(bfs_period_parse(BFS_UNIT_QUARTER, "yyyyQ", bfs_slice_of("20265"), &read));
}

static const char *name_of(const struct bfs_partitioning *by, const struct bfs_batch *rows,
                           size_t row, struct bfs_buffer *name)
{
    bfs_buffer_clear(name);
    cr_assert_eq(bfs_partition_name(by, rows, row, (struct bfs_arrival){ 0 }, name, &error), 0);
    return bfs_buffer_terminate(name);
}

static void check_runs_and_ranges(const struct bfs_partitioning *by, const struct bfs_batch *rows)
{
    struct bfs_buffer name = { 0 };
    struct bfs_buffer other = { 0 };
    struct bfs_batch keys;
    cr_assert_eq(bfs_batch_init(&keys, rows->schema, &error), 0);
    for (size_t row = 0; row < rows->rows;) {
        size_t end = bfs_partition_run_end(by, rows, row, rows->rows);
        const char *expected = name_of(by, rows, row, &name);
        struct bfs_value first;
        struct bfs_value last;
        cr_assert_eq(bfs_partition_parse(by, bfs_slice_of(expected), &keys, &error), 1);
        cr_assert(bfs_partition_source_range(by, 0, &keys, &first, &last));
        for (; row < end; row++) {
            int64_t value = rows->columns[0].integers[row];
            if (strcmp(name_of(by, rows, row, &other), expected) != 0 || value < first.integer ||
                value > last.integer)
                cr_assert_fail("%" PRId64 " is outside %s", value, expected);
        }
    }
    bfs_batch_free(&keys);
    bfs_buffer_free(&name);
    bfs_buffer_free(&other);
}

/* The rows span 2011, when Samoa skipped a day. */
static void check_source(const struct bfs_zone *zone, enum bfs_kind kind,
                         enum bfs_transform transform)
{
    struct bfs_field fields[] = { { .name = "ts", .type.kind = kind },
                                  { .name = "p",
                                    .type.kind = bfs_transform_traits(transform)->kind } };
    struct bfs_schema *schema = bfs_schema_create();
    struct bfs_batch rows;
    cr_assert(bfs_schema_add(schema, &fields[0], &error) == 0 &&
              bfs_schema_add(schema, &fields[1], &error) == 0);
    cr_assert_eq(bfs_batch_init(&rows, schema, &error), 0);
    int64_t first_day = bfs_calendar_days((struct bfs_date){ 2011, 3, 1 });
    int64_t count = kind == BFS_DATE ? 400 : 320 * 48;
    int rc = 0;
    for (int64_t i = 0; rc == 0 && i < count; i++) {
        struct bfs_value row[] = { { .integer = kind == BFS_DATE
                                                    ? first_day + i
                                                    : first_day * BFS_DAY_US + i * HOUR_US / 2 },
                                   { .null = true } };
        rc = bfs_batch_append_row(&rows, row, &error);
    }
    cr_assert_eq(rc, 0);
    struct bfs_partitioning by = { 1, { { 1, transform, 0, "p" } }, zone };
    check_runs_and_ranges(&by, &rows);
    bfs_batch_free(&rows);
    bfs_schema_release(schema);
}

Test(period, a_run_has_one_name_and_lies_in_that_names_range)
{
    const char *names[] = { "America/St_Johns", "Pacific/Apia", "Australia/Lord_Howe",
                            "Antarctica/Troll" };
    for (size_t i = 0; i < BFS_COUNT(names); i++) {
        struct bfs_zone *zone;
        cr_assert_eq(bfs_zone_load(names[i], &zone, &error), 0);
        for (int transform = BFS_TRANSFORM_HOUR; transform <= BFS_TRANSFORM_YEAR; transform++) {
            check_source(zone, BFS_DATE, transform);
            check_source(zone, i == 0 && transform % 2 == 1 ? BFS_TIMESTAMP : BFS_TIMESTAMP_LTZ,
                         transform);
        }
        bfs_zone_free(zone);
    }
}
