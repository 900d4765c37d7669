#include "layout/text/evidence.h"

#include <float.h>
#include <math.h>

#include "layout/base/array.h"
#include "layout/text/cell.h"
#include "layout/text/digits.h"
#include "layout/text/number.h"
#include "layout/text/shortest.h"
#include "layout/text/spelt_moment.h"
#include "layout/text/spelt_number.h"

enum shape {
    TEXT = 1 << 0,
    BOOLEAN = 1 << 1,
    INTEGER = 1 << 2,
    FRACTION = 1 << 3, /* written with a point or an exponent */
    NOT_FINITE = 1 << 4,
    DATE = 1 << 5,
    TIME = 1 << 6,
    TIMESTAMP = 1 << 7,
    ZONED = 1 << 8,
};

enum {
    JSON_SOURCES = 1 << BFS_FOUND_JSON_BOOLEAN | 1 << BFS_FOUND_JSON_NUMBER |
                   1 << BFS_FOUND_JSON_STRING | 1 << BFS_FOUND_JSON_NESTED,
};

struct sighting {
    struct bfs_evidence *evidence;
    struct bfs_slice text;
    enum bfs_verdict verdict; /* of the reader that gave it a shape */
};

static bool double_keeps(struct bfs_slice plain, const struct bfs_number_extent *extent)
{
    double value;
    if (extent->digits > DBL_DECIMAL_DIG ||
        bfs_number_parse_real(plain, false, &value) != BFS_VERDICT_GOOD)
        return false;
    if (value == 0 || (extent->digits <= DBL_DIG && isnormal(value)))
        return true;
    struct bfs_shortest printed = bfs_shortest_decimal(fabs(value), false);
    return printed.digits == extent->significand && printed.exponent == extent->exponent;
}

/* 007 and +4930123 are codes, which a number would not give back. */
static bool is_code(struct bfs_slice plain, bool has_plus, bool is_integer)
{
    size_t first = plain.data[0] == '-' || plain.data[0] == '+';
    return (has_plus && is_integer) || (plain.size > first + 1 && plain.data[first] == '0' &&
                                        bfs_is_digit(plain.data[first + 1]));
}

static enum shape weigh_number(struct sighting *sighting, struct bfs_slice plain,
                               const struct bfs_number_extent *extent)
{
    struct bfs_evidence *evidence = sighting->evidence;
    if (is_code(plain, sighting->text.data[0] == '+', extent->is_integer))
        return TEXT;
    int64_t integer;
    if (extent->is_integer && extent->digits + extent->exponent > DBL_DIG)
        evidence->exceeds_bigint |=
            bfs_number_parse_integer(plain, 64, &integer) != BFS_VERDICT_GOOD;
    evidence->exceeds_double |= !double_keeps(plain, extent);
    evidence->whole_digits = BFS_MAX(evidence->whole_digits, extent->digits + extent->exponent);
    evidence->scale = BFS_MAX(evidence->scale, -extent->exponent);
    return extent->is_integer ? INTEGER : FRACTION;
}

/* 0 if it is no number. */
static enum shape number_shape(struct sighting *sighting, enum bfs_marks marks)
{
    struct bfs_slice text = sighting->text;
    struct bfs_number_extent extent;
    if (bfs_spelt_number_may_be_plain(text, marks) && bfs_number_measure(text, &extent))
        return weigh_number(sighting, text, &extent);
    double real;
    if (bfs_number_parse_real(text, false, &real) == BFS_VERDICT_GOOD && !isfinite(real))
        return NOT_FINITE;

    struct bfs_spelt_number number;
    sighting->verdict = bfs_spelt_number_read(text, marks, false, &number);
    if (sighting->verdict != BFS_VERDICT_GOOD)
        return sighting->verdict == BFS_VERDICT_NEEDS_DECIMAL_MARK ? FRACTION : 0;
    struct bfs_slice plain = { number.plain, number.size };
    if (!bfs_number_measure(plain, &extent))
        return 0;
    /* 555 123 456 and 192.168.100.200 are more often names than amounts. */
    bool presumed = marks == BFS_MARKS_POINT_PRESUMED || marks == BFS_MARKS_COMMA_PRESUMED;
    if (presumed && extent.is_integer && (number.separator == ' ' || number.separator == '.'))
        return TEXT;
    return weigh_number(sighting, plain, &extent);
}

static void weigh_time(struct bfs_evidence *evidence, int64_t time_us)
{
    if (time_us % 1000 != 0)
        evidence->time_precision = BFS_MAX_TIME_PRECISION;
    else if (time_us % 1000000 != 0)
        evidence->time_precision = BFS_MAX(evidence->time_precision, 3);
}

static bool is_read(enum bfs_verdict verdict, const struct bfs_input_options *options)
{
    return verdict == BFS_VERDICT_GOOD || verdict == BFS_VERDICT_NEEDS_DATE_ORDER ||
           (verdict == BFS_VERDICT_TOO_PRECISE &&
            options->time_fraction != BFS_TIME_FRACTION_EXACT);
}

static enum shape moment_shape(struct sighting *sighting, const struct bfs_input_options *options)
{
    struct bfs_spelt_moment moment;
    sighting->verdict = bfs_spelt_moment_read(sighting->text, options, &moment);
    if (is_read(sighting->verdict, options)) {
        weigh_time(sighting->evidence, moment.time_us);
        if (moment.has_zone)
            return ZONED;
        return moment.has_time ? TIMESTAMP : DATE;
    }
    /* 2:15 may be a score or a length, so a time of day needs its seconds. */
    int64_t time_us;
    if (sighting->text.size < strlen("00:00:00") ||
        !is_read(bfs_spelt_moment_time(sighting->text, BFS_MAX_TIME_PRECISION, &time_us), options))
        return TEXT;
    weigh_time(sighting->evidence, time_us);
    return TIME;
}

/* 0 for NULL. */
static enum shape shape_of(struct sighting *sighting, const struct bfs_found_cell *cell,
                           const struct bfs_input_options *options)
{
    if (cell->kind == BFS_FOUND_JSON_NESTED)
        return TEXT;
    bool is_json_string = cell->kind == BFS_FOUND_JSON_STRING;
    if (bfs_cell_means_null(sighting->text, options))
        return is_json_string && options->null_values == NULL ? TEXT : 0;
    if (is_json_string)
        return moment_shape(sighting, options);
    if (bfs_slice_is_word(sighting->text, "true") || bfs_slice_is_word(sighting->text, "false"))
        return BOOLEAN;
    enum shape shape = number_shape(
        sighting, bfs_spelt_number_marks(options, cell->delimiter, cell->kind == BFS_FOUND_QUOTED));
    return shape != 0 ? shape : moment_shape(sighting, options);
}

int bfs_evidence_add(struct bfs_evidence *evidence, const struct bfs_found_cell *cell,
                     const struct bfs_input_options *options, struct bfs_err *err)
{
    if (cell->kind == BFS_FOUND_JSON_NULL)
        return 0;
    evidence->sources |= 1U << cell->kind;
    if ((evidence->shapes & TEXT) != 0)
        return 0;
    struct sighting sighting = { evidence, bfs_slice_trim(cell->text), BFS_VERDICT_GOOD };
    evidence->shapes |= shape_of(&sighting, cell, options);
    if (sighting.verdict < BFS_VERDICT_NEEDS_DATE_ORDER || evidence->doubt != NULL)
        return 0;
    evidence->doubt = malloc(sizeof(*evidence->doubt));
    if (evidence->doubt == NULL)
        return bfs_err_memory(err);
    bfs_cell_refuse_ambiguous(sighting.text, sighting.verdict, evidence->doubt);
    bfs_err_wrap(evidence->doubt, "line %llu", cell->line);
    return 0;
}

static struct bfs_type number_type(const struct bfs_evidence *evidence)
{
    if (evidence->shapes == INTEGER && !evidence->exceeds_bigint)
        return (struct bfs_type){ .kind = BFS_BIGINT };
    if (evidence->shapes != INTEGER && !evidence->exceeds_double)
        return (struct bfs_type){ .kind = BFS_DOUBLE };
    if ((evidence->shapes & NOT_FINITE) != 0 ||
        evidence->whole_digits + evidence->scale > BFS_MAX_DECIMAL_PRECISION)
        return (struct bfs_type){ .kind = BFS_STRING };
    return (struct bfs_type){ .kind = BFS_DECIMAL,
                              .precision = BFS_MAX_DECIMAL_PRECISION,
                              .scale = (uint8_t)evidence->scale };
}

static struct bfs_type type_of_shapes(const struct bfs_evidence *evidence)
{
    unsigned shapes = evidence->shapes;
    if ((shapes & (INTEGER | FRACTION)) != 0 && (shapes & ~(INTEGER | FRACTION | NOT_FINITE)) == 0)
        return number_type(evidence);
    switch (shapes) {
    case BOOLEAN:
        return (struct bfs_type){ .kind = BFS_BOOLEAN };
    case DATE:
        return (struct bfs_type){ .kind = BFS_DATE };
    case TIME:
        return (struct bfs_type){ .kind = BFS_TIME, .precision = evidence->time_precision };
    case TIMESTAMP:
    case TIMESTAMP | DATE:
        return (struct bfs_type){ .kind = BFS_TIMESTAMP, .precision = evidence->time_precision };
    case ZONED:
        return (struct bfs_type){ .kind = BFS_TIMESTAMP_LTZ,
                                  .precision = evidence->time_precision };
    default:
        return (struct bfs_type){ .kind = BFS_STRING };
    }
}

int bfs_evidence_type(const struct bfs_evidence *evidence, struct bfs_type *out,
                      struct bfs_err *err)
{
    *out = type_of_shapes(evidence);
    if (out->kind != BFS_STRING && evidence->doubt != NULL) {
        *err = *evidence->doubt;
        return -EINVAL;
    }
    /* Only JSON keeps 1 apart from "1". */
    unsigned sources = evidence->sources;
    if (out->kind == BFS_STRING && (sources & ~JSON_SOURCES) == 0 &&
        (sources & ~(1U << BFS_FOUND_JSON_STRING)) != 0)
        out->kind = BFS_JSON;
    return 0;
}

void bfs_evidence_free(struct bfs_evidence *evidence)
{
    free(evidence->doubt);
}
