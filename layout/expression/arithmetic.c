#include "layout/expression/arithmetic.h"

#include <math.h>

#include "layout/base/array.h"
#include "layout/expression/convert.h"
#include "layout/text/print.h"

enum {
    BIGINT_DIGITS = 19
};

static unsigned whole_digits(struct bfs_type type)
{
    return type.kind == BFS_DECIMAL ? type.precision - type.scale : BIGINT_DIGITS;
}

static int decimal_type(char symbol, struct bfs_type left, struct bfs_type right,
                        struct bfs_type *out, struct bfs_err *err)
{
    unsigned scale = BFS_MAX(left.scale, right.scale);
    unsigned whole = BFS_MAX(whole_digits(left), whole_digits(right)) + 1;
    if (symbol == '*') {
        scale = left.scale + right.scale;
        whole = whole_digits(left) + whole_digits(right);
    }
    if (scale > BFS_MAX_DECIMAL_PRECISION)
        return bfs_err_set(err, -EINVAL,
                           "this product needs more than %d digits after the point; CAST one side "
                           "to DOUBLE",
                           BFS_MAX_DECIMAL_PRECISION);
    unsigned precision = BFS_MIN(whole + scale, BFS_MAX_DECIMAL_PRECISION);
    *out = (struct bfs_type){ .kind = BFS_DECIMAL,
                              .precision = (uint8_t)precision,
                              .scale = (uint8_t)scale };
    return 0;
}

int bfs_arithmetic_type(char symbol, struct bfs_type left, struct bfs_type right,
                        struct bfs_type *out, struct bfs_err *err)
{
    if (!bfs_convert_is_number(left) || !bfs_convert_is_number(right))
        return bfs_err_set(err, -EINVAL, "%c takes numbers, not %s and %s; convert them with CAST",
                           symbol, bfs_type_name(left).text, bfs_type_name(right).text);
    if (symbol == '/' || bfs_type_storage(left) == BFS_STORAGE_REAL ||
        bfs_type_storage(right) == BFS_STORAGE_REAL)
        *out = (struct bfs_type){ .kind = BFS_DOUBLE };
    else if (left.kind != BFS_DECIMAL && right.kind != BFS_DECIMAL)
        *out = (struct bfs_type){ .kind = BFS_BIGINT };
    else
        return decimal_type(symbol, left, right, out, err);
    return 0;
}

static int apply_to_reals(char symbol, double left, double right, double *out)
{
    if ((symbol == '/' || symbol == '%') && right == 0)
        return -EDOM;
    switch (symbol) {
    case '+':
        *out = left + right;
        break;
    case '-':
        *out = left - right;
        break;
    case '*':
        *out = left * right;
        break;
    case '/':
        *out = left / right;
        break;
    default:
        *out = fmod(left, right);
    }
    return isinf(*out) && isfinite(left) && isfinite(right) ? -ERANGE : 0;
}

static int apply_to_digits(char symbol, bfs_int128 left, bfs_int128 right, bfs_int128 *out)
{
    switch (symbol) {
    case '+':
        return __builtin_add_overflow(left, right, out) ? -ERANGE : 0;
    case '-':
        return __builtin_sub_overflow(left, right, out) ? -ERANGE : 0;
    case '*':
        return __builtin_mul_overflow(left, right, out) ? -ERANGE : 0;
    default:
        if (right == 0)
            return -EDOM;
        *out = left % right;
        return 0;
    }
}

static int apply_to_integers(char symbol, int64_t left, int64_t right, int64_t *out)
{
    bfs_int128 wide = 0;
    int rc = apply_to_digits(symbol, left, right, &wide);
    *out = (int64_t)wide;
    return rc == 0 && *out != wide ? -ERANGE : rc;
}

static int apply_to_decimals(const struct bfs_expression *node, const struct bfs_value *left,
                             const struct bfs_value *right, bfs_int128 *out)
{
    const struct bfs_value *values[] = { left, right };
    bfs_int128 digits[2];
    for (size_t i = 0; i < BFS_COUNT(values); i++) {
        struct bfs_type type = node->operands[i]->type;
        unsigned scale = node->symbol == '*' ? type.scale : node->type.scale;
        if (!bfs_convert_to_scale(type, values[i], scale, &digits[i]))
            return -ERANGE;
    }
    int rc = apply_to_digits(node->symbol, digits[0], digits[1], out);
    bfs_int128 limit = bfs_value_power_of_ten(node->type.precision);
    return rc == 0 && (*out >= limit || *out <= -limit) ? -ERANGE : rc;
}

static int explain(int code, const struct bfs_expression *node, const struct bfs_value *left,
                   const struct bfs_value *right, struct bfs_err *err)
{
    char left_text[BFS_SCALAR_TEXT_BYTES];
    char right_text[BFS_SCALAR_TEXT_BYTES];
    int left_size = (int)bfs_print_scalar(node->operands[0]->type, left, left_text);
    int right_size = (int)bfs_print_scalar(node->operands[1]->type, right, right_text);
    bfs_err_format(err, "%.*s %c %.*s ", left_size, left_text, node->symbol, right_size,
                   right_text);
    if (code == -EDOM)
        bfs_err_append(err, "is a division by zero; test the divisor first, as in "
                            "b <> 0 AND a / b > 1");
    else
        bfs_err_append(err, "is out of range for %s; use smaller numbers, or CAST to a wider type",
                       bfs_type_name(node->type).text);
    return code;
}

int bfs_arithmetic_apply(const struct bfs_expression *node, const struct bfs_value *left,
                         const struct bfs_value *right, struct bfs_value *out, struct bfs_err *err)
{
    int rc;
    *out = (struct bfs_value){ 0 };
    if (node->type.kind == BFS_BIGINT)
        rc = apply_to_integers(node->symbol, left->integer, right->integer, &out->integer);
    else if (node->type.kind == BFS_DECIMAL)
        rc = apply_to_decimals(node, left, right, &out->decimal);
    else
        rc = apply_to_reals(node->symbol, bfs_convert_to_real(node->operands[0]->type, left),
                            bfs_convert_to_real(node->operands[1]->type, right), &out->real);
    return rc < 0 ? explain(rc, node, left, right, err) : 0;
}
