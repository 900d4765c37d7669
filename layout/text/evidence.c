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
    NUMBER_OR_CODE = 1 << 9, /* a number only among fractions */
};

enum {
    JSON_SOURCES = 1 << BFS_FOUND_JSON_BOOLEAN | 1 << BFS_FOUND_JSON_NUMBER |
                   1 << BFS_FOUND_JSON_STRING | 1 << BFS_FOUND_JSON_NESTED,
};

enum {
    GROUP_DIGITS = 3
};

struct sighting {
    struct bfs_evidence *evidence;
    const struct bfs_found_cell *cell;
    const struct bfs_input_options *options;
    struct bfs_slice text;
    enum bfs_verdict fault; /* for which a column of its shape might be refused, or GOOD */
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

/* 12E3 and 45e10 are also part numbers. A program gives an exponent a sign, or spells it 1e3. */
static bool has_doubtful_exponent(struct bfs_slice plain)
{
    size_t at = 0;
    while (at < plain.size && bfs_is_digit(plain.data[at]))
        at++;
    return at + 1 < plain.size && bfs_is_digit(plain.data[at + 1]) &&
           (plain.data[at] == 'E' || (plain.data[at] == 'e' && at > 1));
}

/* 555 123 456, 192.168.100.200 and (12) are more often names than amounts. */
static bool has_doubtful_spelling(const struct bfs_spelt_number *number, bool has_mark)
{
    if (number->currency[0] != '\0')
        return false;
    if (number->separator == 0)
        return number->is_bracketed;
    return !has_mark && (number->separator == ' ' || number->separator == '.');
}

/* What an ambiguous number is worth is known only at the end of its input. */
static void set_aside(struct sighting *sighting, const struct bfs_spelt_number *number)
{
    struct bfs_evidence *evidence = sighting->evidence;
    evidence->has_lone_point |= number->separator == '.';
    evidence->has_lone_comma |= number->separator == ',';
    if (bfs_spelt_number_presume(number, sighting->cell->delimiter, false) == BFS_DECIMAL_MARK_AUTO)
        sighting->fault = BFS_VERDICT_NEEDS_DECIMAL_MARK;
}

/* 0 if it is no number. */
static enum shape number_shape(struct sighting *sighting)
{
    struct bfs_convention *convention = &sighting->evidence->convention;
    struct bfs_slice text = sighting->text;
    bool is_json = sighting->cell->kind == BFS_FOUND_JSON_NUMBER;
    enum bfs_decimal_mark mark = is_json ? BFS_DECIMAL_MARK_POINT : sighting->options->decimal_mark;
    struct bfs_number_extent extent;
    if (bfs_spelt_number_may_be_plain(text, mark != 0 ? mark : convention->choice) &&
        bfs_number_measure(text, &extent)) {
        enum shape shape = weigh_number(sighting, text, &extent);
        return shape == FRACTION && !is_json && has_doubtful_exponent(text) ? NUMBER_OR_CODE
                                                                            : shape;
    }
    double real;
    if (bfs_number_parse_real(text, false, &real) == BFS_VERDICT_GOOD && !isfinite(real))
        return NOT_FINITE;

    struct bfs_spelt_number number;
    enum bfs_verdict verdict = bfs_spelt_number_read(text, mark, &number);
    if (verdict == BFS_VERDICT_MALFORMED)
        return 0;
    if (!bfs_convention_show_currency(convention, number.currency))
        return TEXT;
    if (verdict == BFS_VERDICT_NEEDS_DECIMAL_MARK) {
        set_aside(sighting, &number);
        return INTEGER;
    }
    if (!bfs_convention_show_choice(convention, number.shown))
        sighting->fault = BFS_VERDICT_OTHER_DECIMAL_MARK;
    struct bfs_slice plain = { number.plain, number.size };
    if (!bfs_number_measure(plain, &extent))
        return 0;
    enum shape shape = weigh_number(sighting, plain, &extent);
    return shape == INTEGER && has_doubtful_spelling(&number, mark != 0) ? NUMBER_OR_CODE : shape;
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

static enum shape moment_shape(struct sighting *sighting)
{
    const struct bfs_input_options *options = sighting->options;
    struct bfs_spelt_moment moment;
    enum bfs_verdict verdict = bfs_spelt_moment_read(sighting->text, options, &moment);
    if (is_read(verdict, options)) {
        if (verdict == BFS_VERDICT_NEEDS_DATE_ORDER)
            sighting->fault = verdict;
        else if (!bfs_convention_show_choice(&sighting->evidence->convention, moment.shown))
            sighting->fault = BFS_VERDICT_OTHER_DATE_ORDER;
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
static enum shape shape_of(struct sighting *sighting)
{
    if (sighting->cell->kind == BFS_FOUND_JSON_NESTED)
        return TEXT;
    bool is_json_string = sighting->cell->kind == BFS_FOUND_JSON_STRING;
    if (bfs_cell_means_null(sighting->text, sighting->options))
        return is_json_string && sighting->options->null_values == NULL ? TEXT : 0;
    if (is_json_string)
        return moment_shape(sighting);
    if (bfs_slice_is_word(sighting->text, "true") || bfs_slice_is_word(sighting->text, "false"))
        return BOOLEAN;
    enum shape shape = number_shape(sighting);
    return shape != 0 ? shape : moment_shape(sighting);
}

int bfs_evidence_add(struct bfs_evidence *evidence, const struct bfs_found_cell *cell,
                     const struct bfs_input_options *options, struct bfs_err *err)
{
    if (cell->kind == BFS_FOUND_JSON_NULL)
        return 0;
    evidence->sources |= 1U << cell->kind;
    if ((evidence->shapes & TEXT) != 0)
        return 0;
    struct sighting sighting = { evidence, cell, options, bfs_slice_trim(cell->text),
                                 BFS_VERDICT_GOOD };
    evidence->shapes |= shape_of(&sighting);
    struct bfs_err **first =
        sighting.fault >= BFS_VERDICT_NEEDS_DATE_ORDER ? &evidence->doubt : &evidence->fault;
    if (sighting.fault == BFS_VERDICT_GOOD || *first != NULL)
        return 0;
    *first = malloc(sizeof(**first));
    if (*first == NULL)
        return bfs_err_memory(err);
    bfs_cell_refuse_ambiguous(sighting.text, sighting.fault, *first);
    bfs_err_wrap(*first, "line %llu", cell->line);
    return 0;
}

/* For numbers such as 1,234, whose one mark has turned out to be decimal or not. */
static void weigh_lone_mark(struct bfs_evidence *evidence, bool is_decimal)
{
    evidence->shapes |= is_decimal ? FRACTION : INTEGER;
    evidence->whole_digits = BFS_MAX(evidence->whole_digits, (is_decimal ? 1 : 2) * GROUP_DIGITS);
    evidence->scale = BFS_MAX(evidence->scale, is_decimal ? GROUP_DIGITS : 0);
}

void bfs_evidence_end_input(struct bfs_evidence *evidence)
{
    int choice = evidence->convention.choice;
    if (evidence->has_lone_point)
        weigh_lone_mark(evidence, choice != BFS_DECIMAL_MARK_COMMA);
    if (evidence->has_lone_comma)
        weigh_lone_mark(evidence, choice != BFS_DECIMAL_MARK_POINT);
    if (choice == 0 && evidence->fault == NULL)
        evidence->fault = evidence->doubt;
    else
        free(evidence->doubt);
    evidence->doubt = NULL;
    evidence->has_lone_point = evidence->has_lone_comma = false;
    evidence->convention.choice = 0;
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
    if ((shapes & FRACTION) != 0)
        shapes &= ~NUMBER_OR_CODE;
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
    if (evidence->convention.currency[0] != '\0' && evidence->fault != NULL)
        *out = (struct bfs_type){ .kind = BFS_STRING };
    if (out->kind != BFS_STRING && evidence->fault != NULL) {
        *err = *evidence->fault;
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
    free(evidence->fault);
}
