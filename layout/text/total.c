#include "layout/text/total.h"

#include <math.h>

#include "layout/text/digits.h"

enum {
    GROUP_DIGITS = 3,
    LONGEST_AMOUNT_BYTES = 32,
    LEAST_TELLING_SUM = 10, /* two rows often add up to a smaller one by chance */
};

static const char *const labels[] = { "total",       "totals", "totale", "totaal", "totalt",
                                      "grand total", "sum",    "summe",  "gesamt", "suma",
                                      "Итого",       "合计",   "合計" };

void bfs_total_add_labels(struct bfs_header_filter *filter)
{
    for (size_t i = 0; i < BFS_COUNT(labels); i++) {
        size_t size = strlen(labels[i]);
        bfs_header_filter_add(filter, (struct bfs_slice){ labels[i], size });
        bfs_header_filter_add(filter, (struct bfs_slice){ labels[i], size + strlen(":") });
    }
}

bool bfs_total_is_label(struct bfs_slice text)
{
    if (text.size > 0 && text.data[text.size - 1] == ':')
        text.size--;
    for (size_t i = 0; text.size > 0 && i < BFS_COUNT(labels); i++) {
        if ((labels[i][0] | ' ') == (text.data[0] | ' ') && bfs_slice_is_word(text, labels[i]))
            return true;
    }
    return false;
}

bool bfs_total_starts_with_label(struct bfs_slice text)
{
    struct bfs_slice rest = text;
    struct bfs_slice word;
    bfs_slice_split(&rest, ' ', &word);
    return bfs_total_is_label(word) || bfs_total_is_label(text);
}

static bool has_label(const struct bfs_split *row)
{
    for (size_t i = 0; i < row->cells.count; i++) {
        if (bfs_total_starts_with_label(bfs_split_name(&row->cells.items[i])))
            return true;
    }
    return false;
}

/* An amount in any country's spelling, or 0. The column's decimal mark is not known yet, so a mark
 * before exactly three digits is taken to group them, in the total as in the rows. */
static double read_amount(struct bfs_slice text)
{
    double digits = 0;
    double sign = 1;
    int decimals = -1;
    for (size_t i = 0; i < text.size && text.size <= LONGEST_AMOUNT_BYTES; i++) {
        char byte = text.data[i];
        if (bfs_is_digit(byte)) {
            digits = 10 * digits + (byte - '0');
            decimals += decimals >= 0;
        } else if (byte == '.' || byte == ',') {
            decimals = 0;
        } else if ((byte == '-' || byte == '(') && digits == 0) {
            sign = -1;
        } else if (byte > 0 && strchr(" $')", byte) == NULL) {
            return 0;
        }
    }
    return sign * (decimals <= 0 || decimals == GROUP_DIGITS ? digits : digits / pow(10, decimals));
}

/* Adds the row to the sums, and returns how many of its cells equalled the sums before. */
static size_t add_amounts(struct bfs_total *total, const struct bfs_split *row, size_t *amounts)
{
    const double tolerance = 1e-9;
    size_t equal = 0;
    for (size_t i = 0; i < BFS_MIN(row->cells.count, (size_t)BFS_TOTAL_SUMMED_CELLS); i++) {
        double amount = read_amount(row->cells.items[i].text);
        *amounts += amount != 0;
        equal += amount != 0 && fabs(amount - total->sums[i]) <= tolerance * fabs(amount);
        total->sums[i] += amount;
    }
    return equal;
}

void bfs_total_add(struct bfs_total *total, const struct bfs_split *row, uint64_t line)
{
    size_t first = 0;
    while (first + 1 < row->cells.count && row->cells.items[first].text.size == 0)
        first++;
    struct bfs_slice label = bfs_split_name(&row->cells.items[first]);
    bool is_total = row->cells.count > 1 && bfs_total_is_label(label);
    if (bfs_total_is_summing(total)) {
        size_t amounts = 0;
        size_t equal = add_amounts(total, row, &amounts);
        bool adds_up_throughout = equal > 1 && equal == amounts && read_amount(label) == 0;
        bool stands_out =
            first > 0 && !total->has_unlabelled && fabs(read_amount(label)) >= LEAST_TELLING_SUM;
        is_total = total->rows > 1 && equal > 0 &&
                   (has_label(row) || stands_out ||
                    (total->rows > 2 && (first > 0 || adds_up_throughout)));
        total->has_unlabelled |= first > 0;
        total->rows++;
    }
    total->line = is_total ? line : 0;
}
