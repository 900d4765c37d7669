/* A text is tried under both decimal marks, and `marks` chooses between the readings. */
#include "layout/text/spelt_number.h"

#include "layout/base/array.h"
#include "layout/text/digits.h"

enum {
    GROUP_DIGITS = 3
};

static const struct spelling {
    const char *text;
    char meaning;
} separators[] = {
    { ",", ',' }, { ".", '.' },      { "'", '\'' },     { "\u2019", '\'' },
    { " ", ' ' }, { "\u00a0", ' ' }, { "\u2009", ' ' }, { "\u202f", ' ' },
};

static bool take_text(struct bfs_slice *rest, const char *text)
{
    size_t size = strlen(text);
    if (rest->size < size || memcmp(rest->data, text, size) != 0)
        return false;
    *rest = (struct bfs_slice){ rest->data + size, rest->size - size };
    return true;
}

static char take_separator(struct bfs_slice *rest, char mark)
{
    for (size_t i = 0; i < BFS_COUNT(separators); i++) {
        if (separators[i].meaning != mark && take_text(rest, separators[i].text))
            return separators[i].meaning;
    }
    return 0;
}

static size_t copy_digits(struct bfs_slice *rest, struct bfs_spelt_number *out)
{
    size_t count = 0;
    for (; count < rest->size && bfs_is_digit(rest->data[count]); count++)
        out->plain[out->size++] = rest->data[count];
    *rest = (struct bfs_slice){ rest->data + count, rest->size - count };
    return count;
}

static bool copy_whole_part(struct bfs_slice *rest, char mark, struct bfs_spelt_number *out)
{
    bool may_group = rest->size > 0 && rest->data[0] != '0';
    size_t leading = copy_digits(rest, out);
    may_group &= leading >= 1 && leading <= GROUP_DIGITS;
    for (char separator; (separator = take_separator(rest, mark)) != 0;) {
        if (!may_group || (out->separator != 0 && out->separator != separator) ||
            copy_digits(rest, out) != GROUP_DIGITS)
            return false;
        out->separator = separator;
    }
    return true;
}

static bool copy_exponent(struct bfs_slice *rest, struct bfs_spelt_number *out)
{
    if (!take_text(rest, "e") && !take_text(rest, "E"))
        return true;
    out->plain[out->size++] = 'e';
    if (take_text(rest, "-"))
        out->plain[out->size++] = '-';
    else
        take_text(rest, "+");
    return out->separator == 0 && copy_digits(rest, out) > 0;
}

static bool rewrite(struct bfs_slice rest, char mark, struct bfs_spelt_number *out)
{
    out->size = 0;
    out->separator = 0;
    if (take_text(&rest, "-") || take_text(&rest, "\u2212"))
        out->plain[out->size++] = '-';
    else
        take_text(&rest, "+");
    size_t start = out->size;
    if (!copy_whole_part(&rest, mark, out))
        return false;
    size_t digits = out->size - start;
    if (take_text(&rest, mark == ',' ? "," : ".")) {
        out->plain[out->size++] = '.';
        size_t fraction = copy_digits(&rest, out);
        if (fraction == 0 && mark == ',')
            return false;
        digits += fraction;
    }
    return digits > 0 && copy_exponent(&rest, out) && rest.size == 0;
}

enum bfs_verdict bfs_spelt_number_read(struct bfs_slice text, enum bfs_marks marks, bool whole,
                                       struct bfs_spelt_number *out)
{
    if (text.size == 0 || text.size > sizeof(out->plain))
        return BFS_VERDICT_MALFORMED;
    bool comma = marks >= BFS_MARKS_COMMA_PRESUMED;
    bool reads = rewrite(text, comma ? ',' : '.', out);
    if (marks == BFS_MARKS_POINT || marks == BFS_MARKS_COMMA)
        return reads ? BFS_VERDICT_GOOD : BFS_VERDICT_MALFORMED;

    struct bfs_spelt_number other;
    if (!rewrite(text, comma ? '.' : ',', &other))
        return reads ? BFS_VERDICT_GOOD : BFS_VERDICT_MALFORMED;
    if (reads) {
        bool takes_a_group = out->separator == ',' || out->separator == '.';
        bool doubtful = takes_a_group || (whole && other.separator == ',');
        return doubtful ? BFS_VERDICT_NEEDS_DECIMAL_MARK : BFS_VERDICT_GOOD;
    }
    /* It has the mark that was not presumed. A mere 1.5 is at home in any file, but anything else
     * shows that the presumption would misread this cell's neighbours. */
    if (!comma || other.separator == ',')
        return BFS_VERDICT_NEEDS_DECIMAL_MARK;
    *out = other;
    return BFS_VERDICT_GOOD;
}
