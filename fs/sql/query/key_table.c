/* Open addressing with linear probing, at most half full. A slot holds enough of the hash to grow
 * without looking at a key. */
#include "fs/sql/query/key_table.h"

#include <math.h>

enum {
    FIRST_SLOTS = 64,
    PREFETCH_DISTANCE = 16,
    CACHED_SLOTS = 1 << 14, /* a table up to this size gains nothing from prefetching */
};

/* The loops are compiled once for each. */
enum shape {
    ONE_INTEGER,
    ONE_TEXT,
    ANY_COLUMNS,
};

#define SPECIALISED static inline __attribute__((always_inline))

int bfs_number_list_count_up(bfs_number_list *list, size_t first, size_t count, struct bfs_err *err)
{
    list->count = 0;
    if (!BFS_RESERVE(list, count + 1))
        return bfs_err_memory(err);
    for (size_t i = 0; i < count; i++)
        list->items[i] = (uint32_t)(first + i);
    list->count = count;
    return 0;
}

int bfs_key_table_init(struct bfs_key_table *table, struct bfs_schema *schema, struct bfs_err *err)
{
    *table = (struct bfs_key_table){ .slots = calloc(FIRST_SLOTS, sizeof(uint64_t)),
                                     .mask = FIRST_SLOTS - 1 };
    return table->slots == NULL ? bfs_err_memory(err) : bfs_batch_init(&table->keys, schema, err);
}

void bfs_key_table_free(struct bfs_key_table *table)
{
    bfs_batch_free(&table->keys);
    free(table->slots);
    *table = (struct bfs_key_table){ 0 };
}

size_t bfs_key_table_size_bytes(const struct bfs_key_table *table)
{
    return bfs_batch_size_bytes(&table->keys) + (table->mask + 1) * sizeof(*table->slots);
}

static enum shape shape_of(const struct bfs_key_table *table)
{
    if (table->keys.schema->count != 1)
        return ANY_COLUMNS;
    enum bfs_storage storage = table->keys.columns[0].storage;
    if (storage == BFS_STORAGE_INTEGER)
        return ONE_INTEGER;
    return storage == BFS_STORAGE_BYTES ? ONE_TEXT : ANY_COLUMNS;
}

/* Both are followed by padding. */
SPECIALISED bool are_same_bytes(struct bfs_slice left, struct bfs_slice right)
{
    unsigned __int128 words[2];
    if (left.size != right.size)
        return false;
    if (left.size >= sizeof(words[0]))
        return memcmp(left.data, right.data, left.size) == 0;
    memcpy(&words[0], left.data, sizeof(words[0]));
    memcpy(&words[1], right.data, sizeof(words[1]));
    return ((words[0] ^ words[1]) & (((unsigned __int128)1 << (8 * left.size)) - 1)) == 0;
}

SPECIALISED bool are_same_cells(enum bfs_storage storage, const struct bfs_column *left,
                                size_t left_row, const struct bfs_column *right, size_t right_row)
{
    if (left->nulls[left_row] != right->nulls[right_row])
        return false;
    switch (storage) {
    case BFS_STORAGE_INTEGER:
        return left->integers[left_row] == right->integers[right_row];
    case BFS_STORAGE_REAL:
        return left->reals[left_row] == right->reals[right_row] ||
               (isnan(left->reals[left_row]) && isnan(right->reals[right_row]));
    case BFS_STORAGE_DECIMAL:
        return left->decimals[left_row] == right->decimals[right_row];
    default:
        return are_same_bytes(bfs_column_bytes(left, left_row), bfs_column_bytes(right, right_row));
    }
}

SPECIALISED bool is_key(const struct bfs_batch *known, size_t number,
                        const struct bfs_column *columns, size_t row, enum shape shape)
{
    if (shape == ONE_INTEGER)
        return are_same_cells(BFS_STORAGE_INTEGER, known->columns, number, columns, row);
    if (shape == ONE_TEXT)
        return are_same_cells(BFS_STORAGE_BYTES, known->columns, number, columns, row);
    for (size_t i = 0; i < known->schema->count; i++) {
        if (!are_same_cells(columns[i].storage, &known->columns[i], number, &columns[i], row))
            return false;
    }
    return true;
}

/* The slot of the listed row at `index`: the one with its key, or the empty one where it belongs.
 */
SPECIALISED uint64_t *probe(const struct bfs_key_table *table, const struct bfs_key_rows *keys,
                            size_t index, enum shape shape)
{
    if (table->mask >= CACHED_SLOTS && index + PREFETCH_DISTANCE < keys->count)
        __builtin_prefetch(
            &table->slots[keys->hashes[keys->rows[index + PREFETCH_DISTANCE]] & table->mask]);
    uint32_t row = keys->rows[index];
    uint32_t tag = (uint32_t)keys->hashes[row];
    for (size_t at = tag & table->mask;; at = (at + 1) & table->mask) {
        uint64_t slot = table->slots[at];
        if (slot == 0 || (slot >> 32 == tag &&
                          is_key(&table->keys, (uint32_t)slot - 1, keys->columns, row, shape)))
            return &table->slots[at];
    }
}

static int grow(struct bfs_key_table *table, struct bfs_err *err)
{
    size_t mask = table->mask * 2 + 1;
    uint64_t *slots = mask > UINT32_MAX ? NULL : calloc(mask + 1, sizeof(*slots));
    if (slots == NULL)
        return bfs_err_memory(err);
    for (size_t i = 0; i <= table->mask; i++) {
        if (table->slots[i] == 0)
            continue;
        size_t at = (table->slots[i] >> 32) & mask;
        while (slots[at] != 0)
            at = (at + 1) & mask;
        slots[at] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->mask = mask;
    return 0;
}

static int insert(struct bfs_key_table *table, uint64_t *slot, const struct bfs_key_rows *keys,
                  uint32_t row, struct bfs_err *err)
{
    struct bfs_batch *known = &table->keys;
    int rc = known->rows < known->capacity ? 0 : bfs_batch_reserve(known, 1, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < known->schema->count; i++) {
        struct bfs_value value = bfs_column_get(&keys->columns[i], row);
        if (keys->columns[i].storage == BFS_STORAGE_REAL && value.real == 0)
            value.real = 0; /* and not -0.0, whichever came first */
        if (!bfs_column_set(&known->columns[i], known->rows, &value))
            return bfs_err_memory(err);
    }
    *slot = keys->hashes[row] << 32 | ++known->rows;
    return known->rows * 2 > table->mask ? grow(table, err) : 0;
}

SPECIALISED int add_all(struct bfs_key_table *table, struct bfs_key_rows keys, uint32_t *numbers,
                        enum shape shape, struct bfs_err *err)
{
    for (size_t i = 0; i < keys.count; i++) {
        uint64_t *slot = probe(table, &keys, i, shape);
        if (*slot != 0) {
            numbers[i] = (uint32_t)*slot - 1;
            continue;
        }
        numbers[i] = (uint32_t)table->keys.rows;
        int rc = insert(table, slot, &keys, keys.rows[i], err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

SPECIALISED void find_all(const struct bfs_key_table *table, struct bfs_key_rows keys,
                          uint32_t *numbers, enum shape shape)
{
    for (size_t i = 0; i < keys.count; i++)
        numbers[i] = (uint32_t)*probe(table, &keys, i, shape) - 1; /* empty: BFS_NO_KEY */
}

static int make_room(bfs_number_list *numbers, size_t count, struct bfs_err *err)
{
    numbers->count = 0;
    if (!BFS_RESERVE(numbers, count + 1))
        return bfs_err_memory(err);
    numbers->count = count;
    return 0;
}

int bfs_key_table_add(struct bfs_key_table *table, const struct bfs_key_rows *keys,
                      bfs_number_list *numbers, struct bfs_err *err)
{
    int rc = make_room(numbers, keys->count, err);
    if (rc < 0)
        return rc;
    switch (shape_of(table)) {
    case ONE_INTEGER:
        return add_all(table, *keys, numbers->items, ONE_INTEGER, err);
    case ONE_TEXT:
        return add_all(table, *keys, numbers->items, ONE_TEXT, err);
    default:
        return add_all(table, *keys, numbers->items, ANY_COLUMNS, err);
    }
}

int bfs_key_table_find(const struct bfs_key_table *table, const struct bfs_key_rows *keys,
                       bfs_number_list *numbers, struct bfs_err *err)
{
    int rc = make_room(numbers, keys->count, err);
    if (rc < 0)
        return rc;
    if (shape_of(table) == ONE_INTEGER)
        find_all(table, *keys, numbers->items, ONE_INTEGER);
    else
        find_all(table, *keys, numbers->items, ANY_COLUMNS);
    return 0;
}
