#include "layout/parquet/bounds.h"

#include <math.h>

#include "layout/base/array.h"
#include "layout/base/utf8.h"

static void set_bound(struct bfs_parquet_bound *bound, const void *data, size_t size_bytes)
{
    bound->exact = size_bytes <= sizeof(bound->bytes);
    bound->size_bytes = (uint8_t)BFS_MIN(size_bytes, sizeof(bound->bytes));
    memcpy(bound->bytes, data, bound->size_bytes);
}

static void bound_integers(const struct bfs_parquet_values *values,
                           struct bfs_parquet_bounds *bounds)
{
    int64_t least = INT64_MAX;
    int64_t greatest = INT64_MIN;
    for (size_t i = 0; i < values->count; i++) {
        least = BFS_MIN(least, values->words[i]);
        greatest = BFS_MAX(greatest, values->words[i]);
    }
    set_bound(&bounds->lower, &least, values->form.width_bytes);
    set_bound(&bounds->upper, &greatest, values->form.width_bytes);
}

static void set_real_bound(struct bfs_parquet_bound *bound, double value, unsigned width_bytes)
{
    float narrow = (float)value;
    if (width_bytes == sizeof(narrow))
        set_bound(bound, &narrow, sizeof(narrow));
    else
        set_bound(bound, &value, sizeof(value));
}

static void bound_reals(const struct bfs_parquet_values *values, struct bfs_parquet_bounds *bounds)
{
    double least = INFINITY;
    double greatest = -INFINITY;
    size_t nans = 0;
    for (size_t i = 0; i < values->count; i++) {
        double value;
        memcpy(&value, &values->words[i], sizeof(value));
        if (values->form.physical == BFS_PARQUET_FLOAT)
            value = bfs_parquet_float_of((uint32_t)values->words[i]);
        nans += isnan(value) != 0;
        least = BFS_MIN(value, least);
        greatest = BFS_MAX(value, greatest);
    }
    /* Parquet wants a bound of zero to take in both zeros. */
    least = least == 0 ? -0.0 : least;
    greatest = greatest == 0 ? 0.0 : greatest;
    set_real_bound(&bounds->lower, nans == values->count ? NAN : least, values->form.width_bytes);
    set_real_bound(&bounds->upper, nans > 0 ? NAN : greatest, values->form.width_bytes);
}

/* The first eight of some padded bytes, as a number that orders as they do. */
static inline uint64_t leading_word(struct bfs_slice bytes, uint64_t sign_bit)
{
    uint64_t word;
    memcpy(&word, bytes.data, sizeof(word));
    if (bytes.size < sizeof(word))
        word &= (UINT64_C(1) << 8 * bytes.size) - 1;
    return __builtin_bswap64(word) ^ sign_bit;
}

static void bound_bytes(const struct bfs_parquet_values *values, struct bfs_parquet_bounds *bounds)
{
    uint64_t sign_bit = values->form.physical == BFS_PARQUET_FIXED_BYTES ? UINT64_C(1) << 63 : 0;
    struct bfs_slice least = bfs_parquet_values_bytes(values, 0);
    struct bfs_slice greatest = least;
    uint64_t least_word = leading_word(least, sign_bit);
    uint64_t greatest_word = least_word;
    for (size_t i = 1; i < values->count; i++) {
        struct bfs_slice value = bfs_parquet_values_bytes(values, i);
        uint64_t word = leading_word(value, sign_bit);
        if (word < least_word || (word == least_word && bfs_slice_compare(value, least) < 0)) {
            least = value;
            least_word = word;
        }
        if (word > greatest_word ||
            (word == greatest_word && bfs_slice_compare(value, greatest) > 0)) {
            greatest = value;
            greatest_word = word;
        }
    }
    set_bound(&bounds->lower, least.data, least.size);
    set_bound(&bounds->upper, greatest.data, greatest.size);
}

/* Turns a prefix into something greater than every string that begins with it. */
static bool raise_prefix(struct bfs_parquet_bound *bound, bool is_text)
{
    for (; bound->size_bytes > 0; bound->size_bytes--) {
        uint8_t *last = (uint8_t *)&bound->bytes[bound->size_bytes - 1];
        if (*last == UINT8_MAX)
            continue;
        ++*last;
        if (!is_text || bfs_utf8_valid_prefix(bfs_parquet_bound_slice(bound)) == bound->size_bytes)
            return true;
    }
    return false;
}

void bfs_parquet_bounds_find(const struct bfs_parquet_values *values, bool is_text,
                             struct bfs_parquet_bounds *bounds)
{
    bounds->known = values->count > 0;
    if (!bounds->known)
        return;
    if (bfs_parquet_form_is_bytes(values->form))
        bound_bytes(values, bounds);
    else if (values->form.physical == BFS_PARQUET_FLOAT ||
             values->form.physical == BFS_PARQUET_DOUBLE)
        bound_reals(values, bounds);
    else
        bound_integers(values, bounds);

    struct bfs_parquet_bound *lower = &bounds->lower;
    if (!lower->exact && is_text)
        lower->size_bytes = (uint8_t)bfs_utf8_valid_prefix(bfs_parquet_bound_slice(lower));
    if (!bounds->upper.exact)
        bounds->known = raise_prefix(&bounds->upper, is_text);
}
