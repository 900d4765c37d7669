#include "layout/lake/avro.h"

#include <criterion/criterion.h>
#include <zstd.h>

#include "tests/unit/support/random.h"

#define SYNC "0123456789abcdef"
#define BYTES(literal) ((struct bfs_slice){ literal, sizeof(literal) - 1 })

static const char every_type[] =
    "{\"type\":\"record\",\"name\":\"row\",\"namespace\":\"n\",\"fields\":["
    "{\"name\":\"b\",\"type\":\"boolean\",\"field-id\":7},"
    "{\"name\":\"i\",\"type\":{\"type\":\"int\",\"logicalType\":\"date\"}},"
    "{\"name\":\"l\",\"type\":{\"type\":\"array\",\"items\":\"long\"}},"
    "{\"name\":\"f\",\"type\":\"float\"},"
    "{\"name\":\"d\",\"type\":{\"type\":\"map\",\"values\":\"double\"}},"
    "{\"name\":\"e\",\"type\":{\"type\":\"enum\",\"name\":\"e\",\"symbols\":[\"A\",\"B\"]}},"
    "{\"name\":\"x\",\"type\":{\"type\":\"fixed\",\"name\":\"two\",\"size\":2}},"
    "{\"name\":\"y\",\"type\":[\"null\",\"n.two\",\"bytes\"]},"
    "{\"name\":\"next\",\"type\":[\"null\",\"row\"]}]}";

static struct bfs_err err;

static json_t *parse(const char *text)
{
    json_t *json = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    cr_assert_not_null(json, "%s", text);
    return json;
}

static json_t *sample(int number, json_t *next)
{
    return json_pack("{sb si s[II] sf s{sf ss ss} ss ss so so}", "b", number % 2, "i", -number, "l",
                     (json_int_t)INT64_MIN, (json_int_t)INT64_MAX, "f", 0.5, "d", "tenth", 0.1,
                     "nan", "NaN", "low", "-Infinity", "e", "B", "x", "ab", "y",
                     json_stringn_nocheck("\xff\0\x80", (size_t)number % 4), "next", next);
}

static struct bfs_buffer write_all(const json_t *records)
{
    struct bfs_buffer file = { 0 };
    struct bfs_avro_writer *writer;
    json_t *schema = parse(every_type);
    json_t *metadata = parse("{\"content\":\"data\"}");
    cr_assert_eq(bfs_avro_writer_create(schema, metadata, &file, &writer, &err), 0, "%s", err.text);
    for (size_t i = 0; i < json_array_size(records); i++) {
        cr_assert_eq(bfs_avro_writer_add(writer, json_array_get(records, i), &err), 0);
        json_t *wrong = json_pack("{sb sI}", "b", true, "i", (json_int_t)1 << 31);
        cr_assert_eq(bfs_avro_writer_add(writer, wrong, &err), -EINVAL);
        json_decref(wrong);
    }
    cr_assert_eq(bfs_avro_writer_finish(writer, &err), 0);
    bfs_avro_writer_free(writer);
    json_decref(schema);
    json_decref(metadata);
    return file;
}

/* Frees the file. Compares its records with `expected`, unless that is NULL or the reading fails.
 */
static int read_all(struct bfs_buffer file, const json_t *expected)
{
    struct bfs_avro_reader *reader;
    json_t *records = json_array();
    json_t *record;
    int rc = bfs_avro_reader_open(bfs_buffer_slice(&file), &reader, &err);
    while (rc >= 0 && (rc = bfs_avro_reader_next(reader, &record, &err)) > 0)
        json_array_append_new(records, record);
    cr_assert(rc < 0 || expected == NULL || json_equal(records, expected));
    json_decref(records);
    bfs_avro_reader_free(reader);
    bfs_buffer_free(&file);
    return rc;
}

static void put_bytes(struct bfs_buffer *file, struct bfs_slice bytes)
{
    bfs_buffer_put_varint(file, 2 * bytes.size);
    bfs_buffer_put(file, bytes.data, bytes.size);
}

/* Reads a file of one record that is put together by hand. */
static int read_one(const char *schema, const char *codec, struct bfs_slice block,
                    const char *expected)
{
    struct bfs_buffer file = { 0 };
    bfs_buffer_put_text(&file, "Obj\1\4");
    put_bytes(&file, BYTES("avro.schema"));
    put_bytes(&file, bfs_slice_of(schema));
    put_bytes(&file, BYTES("avro.codec"));
    put_bytes(&file, bfs_slice_of(codec));
    bfs_buffer_put_u8(&file, 0);
    bfs_buffer_put_text(&file, SYNC "\2");
    put_bytes(&file, block);
    bfs_buffer_put_text(&file, SYNC);
    json_t *records = json_pack("[o]", parse(expected));
    int rc = read_all(file, records);
    json_decref(records);
    return rc;
}

Test(avro, records_come_back_across_blocks_and_refused_ones_leave_no_trace)
{
    json_t *records = json_array();
    for (int i = 0; i < 2000; i++)
        json_array_append_new(records, sample(i, i % 3 ? json_null() : sample(1, json_null())));
    cr_assert_eq(read_all(write_all(records), records), 0, "%s", err.text);
    json_decref(records);
}

Test(avro, the_header_keeps_attributes_and_metadata)
{
    struct bfs_buffer file = write_all(NULL);
    struct bfs_avro_reader *reader;
    json_t *schema = parse(every_type);
    cr_assert_eq(bfs_avro_reader_open(bfs_buffer_slice(&file), &reader, &err), 0);
    cr_assert(json_equal(bfs_avro_reader_schema(reader), schema));
    cr_assert_str_eq(
        json_string_value(json_object_get(bfs_avro_reader_metadata(reader), "content")), "data");
    bfs_avro_reader_free(reader);
    bfs_buffer_free(&file);
    json_decref(schema);
}

Test(avro, a_negative_count_is_followed_by_a_size)
{
    cr_assert_eq(read_one("{\"type\":\"array\",\"items\":\"long\"}", "null",
                          BYTES("\x03\x04\x06\x36\x02\x7f\x00"), "[3,27,-64]"),
                 0);
}

Test(avro, other_writers_codecs_are_read)
{
    const char *expected = "\"abcdabcdabcdabcdabcdabcdabcdabcdabcdabcd\"";
    struct bfs_slice plain = BYTES("Pabcdabcdabcdabcdabcdabcdabcdabcdabcdabcd");
    char packed[128];
    struct bfs_slice zstd = { packed, ZSTD_compress(packed, 128, plain.data, plain.size, 1) };
    cr_assert_eq(read_one("\"string\"", "zstandard", zstd, expected), 0, "%s", err.text);
    zstd.size--;
    cr_assert_eq(read_one("\"string\"", "zstandard", zstd, expected), -EIO);

    /* The size, a literal of 5, a copy of 36 from 4 back, and the checksum. */
    char snappy[] = "\x29\x10Pabcd\x8e\x04\x00\x98\x7d\x7a\x64";
    cr_assert_eq(read_one("\"string\"", "snappy", BYTES(snappy), expected), 0, "%s", err.text);
    snappy[4] = 'x';
    cr_assert_eq(read_one("\"string\"", "snappy", BYTES(snappy), expected), -EIO);
    cr_assert_eq(read_one("\"string\"", "xz", plain, expected), -ENOTSUP);
}

Test(avro, endless_values_are_damage)
{
    const char *loop =
        "{\"type\":\"record\",\"name\":\"r\",\"fields\":[{\"name\":\"a\",\"type\":\"r\"}]}";
    cr_assert_eq(read_one(loop, "null", BYTES(""), "0"), -EIO);
    cr_assert_eq(read_one("{\"type\":\"array\",\"items\":\"null\"}", "null",
                          BYTES("\xfe\xff\xff\xff\xff\xff\xff\x7f\x00"), "0"),
                 -EIO);
    cr_assert_eq(read_one("\"nothing\"", "null", BYTES(""), "0"), -EIO);
    cr_assert_eq(read_one("\"bytes\"", "null", BYTES("\x01"), "0"), -EIO);
}

Test(avro, damaged_bytes_are_an_error_or_other_values)
{
    struct test_random random = test_random_start("avro damage");
    json_t *records = json_pack("[oo]", sample(1, json_null()), sample(2, sample(3, json_null())));
    for (int round = 0; round < 1000; round++) {
        struct bfs_buffer file = write_all(records);
        size_t at = test_random_below(&random, file.size);
        if (round % 4 == 0)
            file.size = at;
        else
            file.data[at] = (char)test_random_next(&random);
        int rc = read_all(file, NULL);
        cr_assert(rc == 0 || rc == -EIO || rc == -ENOTSUP, "%d: %s", rc, err.text);
    }
    json_decref(records);
}
