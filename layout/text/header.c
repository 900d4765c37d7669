#include "layout/text/header.h"

#include <stdio.h>

#include "layout/base/limits.h"
#include "layout/base/suggest.h"
#include "layout/text/change_type.h"
#include "layout/text/digits.h"

enum {
    TELLING_NAME_BYTES = 2, /* a single letter is as likely a value as a name */
    MISSPELLABLE_BYTES = 3, /* anything shorter is near to every short name */
};

static struct bfs_slice name_of(const struct bfs_schema *schema, size_t index)
{
    return bfs_slice_trim(bfs_slice_of(schema->fields[index].name));
}

void bfs_header_filter_init(struct bfs_header_filter *filter, const struct bfs_schema *schema)
{
    *filter = (struct bfs_header_filter){ 0 };
    for (size_t i = 0; i < schema->count; i++) {
        struct bfs_slice name = name_of(schema, i);
        filter->sizes[name.data[0] & 31] |= 1U << name.size % 32;
    }
}

int bfs_header_find(const struct bfs_schema *schema, const struct bfs_split_cell *cell)
{
    struct bfs_slice name = bfs_header_name(cell);
    int found = -1;
    for (size_t i = 0; name.size > 0 && i < schema->count; i++) {
        if (bfs_slice_is_word(cell->text, schema->fields[i].name))
            return (int)i;
        struct bfs_slice known = name_of(schema, i);
        if (found < 0 && known.size == name.size &&
            strncasecmp(known.data, name.data, name.size) == 0)
            found = (int)i;
    }
    return found;
}

static bool is_changelog_name(struct bfs_slice name)
{
    return bfs_slice_is_word(name, BFS_CHANGE_TYPE_FIELD) || bfs_change_is_annotation(name);
}

static bool is_misspelt_name(const struct bfs_schema *schema, struct bfs_slice text)
{
    if (text.size < MISSPELLABLE_BYTES)
        return false;
    struct bfs_suggestion suggestion = { .typed = text };
    for (size_t i = 0; i < schema->count; i++)
        bfs_suggest_offer(&suggestion, schema->fields[i].name);
    return bfs_suggest_is_close(&suggestion);
}

/* One word alone proves too little, and "key1,value1" is a row. */
static bool all_are_misspelt_names(const struct bfs_schema *schema, const struct bfs_split *split)
{
    for (size_t i = 0; i < split->cells.count; i++) {
        struct bfs_slice name = bfs_header_name(&split->cells.items[i]);
        if (name.size == 0 || bfs_is_digit(name.data[name.size - 1]) ||
            !is_misspelt_name(schema, name))
            return false;
    }
    return split->cells.count > 1;
}

static bool starts_like_number(struct bfs_slice text)
{
    size_t sign = text.size > 1 && (text.data[0] == '-' || text.data[0] == '+');
    return text.size > 0 && bfs_is_digit(text.data[sign]);
}

bool bfs_header_is_numeric(struct bfs_slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!bfs_is_digit(text.data[i]) && strchr("+-.,:/ TZ", text.data[i]) == NULL)
            return false;
    }
    return starts_like_number(text);
}

struct bfs_shape bfs_header_shape(const struct bfs_split *split)
{
    struct bfs_shape shape = { .width = split->cells.count, .spaced = split->cells.count > 1 };
    for (size_t i = 0; i < shape.width; i++) {
        const struct bfs_split_cell *cell = &split->cells.items[i];
        struct bfs_slice name = bfs_header_name(cell);
        shape.numbers += starts_like_number(name);
        shape.filled += name.size > 0;
        shape.reach = name.size > 0 ? i + 1 : shape.reach;
        if (i == 0) {
            shape.starts_empty = name.size == 0;
            shape.starts_with_number = shape.numbers > 0;
        } else if (cell->quoted || cell->text.size == 0 || cell->text.data[0] != ' ') {
            shape.spaced = false;
        }
    }
    return shape;
}

size_t bfs_header_count_names(const struct bfs_schema *schema, const struct bfs_split *split)
{
    size_t names = 0;
    for (size_t i = 0; i < split->cells.count; i++)
        names += bfs_header_find(schema, &split->cells.items[i]) >= 0;
    return names;
}

struct evidence {
    size_t names;
    size_t telling_names;
    size_t misplaced_names; /* where a row could not have a word */
    size_t numbers;
    size_t empties;
};

static struct evidence gather(const struct bfs_schema *schema, const struct bfs_split *split)
{
    struct evidence evidence = { 0 };
    for (size_t i = 0; i < split->cells.count; i++) {
        struct bfs_slice name = bfs_header_name(&split->cells.items[i]);
        if (bfs_header_find(schema, &split->cells.items[i]) < 0 && !is_changelog_name(name)) {
            evidence.numbers += starts_like_number(name);
            evidence.empties += name.size == 0;
            continue;
        }
        evidence.names++;
        evidence.telling_names += name.size >= TELLING_NAME_BYTES;
        if (split->cells.count == schema->count && !starts_like_number(name))
            evidence.misplaced_names += schema->fields[i].type.kind != BFS_STRING;
    }
    return evidence;
}

enum bfs_likeness bfs_header_judge(const struct bfs_schema *schema, const struct bfs_split *split,
                                   bool ignore_unknown)
{
    size_t count = split->cells.count;
    struct evidence evidence = gather(schema, split);
    if (evidence.names == count ||
        (evidence.names > 1 && evidence.names + evidence.empties == count))
        return BFS_LIKE_HEADER;
    if (evidence.names == 0)
        return all_are_misspelt_names(schema, split) ? BFS_LIKE_FAULTY_HEADER : BFS_LIKE_DATA;
    bool too_wide_for_row = count - evidence.empties > schema->count;
    if (too_wide_for_row &&
        (evidence.numbers == 0 || (ignore_unknown && evidence.telling_names > 0)))
        return BFS_LIKE_FAULTY_HEADER;
    if (evidence.numbers > 0 && 2 * evidence.names <= count)
        return BFS_LIKE_DATA;
    if (2 * evidence.names > count || evidence.misplaced_names > 0)
        return BFS_LIKE_FAULTY_HEADER;
    if (2 * evidence.telling_names == count && evidence.empties == 0)
        return BFS_LIKE_FAULTY_HEADER;

    size_t near_names = 0;
    for (size_t i = 0; i < count; i++)
        near_names += is_misspelt_name(schema, bfs_header_name(&split->cells.items[i])) &&
                      bfs_header_find(schema, &split->cells.items[i]) < 0;
    bool mostly_names = 2 * (evidence.names + near_names) > count;
    return mostly_names ? BFS_LIKE_FAULTY_HEADER : BFS_LIKE_DATA;
}

bool bfs_header_is_evident(const struct bfs_schema *schema, const struct bfs_split *split)
{
    bool named[BFS_MAX_COLUMNS];
    memset(named, 0, BFS_MIN(schema->count, sizeof(named)));
    size_t faults_allowed = split->cells.count >= 3;
    for (size_t i = 0; i < split->cells.count; i++) {
        const struct bfs_split_cell *cell = &split->cells.items[i];
        int index = bfs_header_find(schema, cell);
        if (index >= 0 && index < BFS_MAX_COLUMNS && !named[index])
            named[index] = true;
        else if (index >= 0 || starts_like_number(bfs_header_name(cell)) || faults_allowed-- == 0)
            return false;
    }
    return true;
}

int bfs_header_map(const struct bfs_schema *schema, const struct bfs_split *split,
                   enum bfs_unknown_fields unknown, uint32_t *columns, struct bfs_err *err)
{
    bool ignore_unknown = unknown == BFS_UNKNOWN_IGNORE;
    size_t names = 0;
    for (size_t i = 0; i < split->cells.count; i++) {
        struct bfs_slice name = bfs_header_name(&split->cells.items[i]);
        int index = bfs_header_find(schema, &split->cells.items[i]);
        if (name.size == 0)
            index = bfs_schema_find(schema, bfs_slice_of(bfs_header_default_name(i).text));
        columns[i] = ignore_unknown ? BFS_CELL_IGNORED : BFS_CELL_UNNAMED;
        if (is_changelog_name(name))
            columns[i] = bfs_change_is_annotation(name) ? BFS_CELL_IGNORED : BFS_CELL_CHANGE_TYPE;
        if (index < 0 && (ignore_unknown || name.size == 0 || is_changelog_name(name)))
            continue;
        if (index < 0 && unknown == BFS_UNKNOWN_ADD) {
            columns[i] = BFS_CELL_NEW;
            names++;
            continue;
        }
        if (index < 0)
            index = bfs_schema_require(schema, name, err);
        if (index < 0) {
            bfs_err_append(
                err, " (input.unknown-fields=ignore would leave it out, and add would add it)");
            return index;
        }
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (columns[earlier] == (uint32_t)index)
                return bfs_err_set(err, -EINVAL, "it names the column '%s' twice; keep one",
                                   bfs_show(name).text);
        }
        columns[i] = (uint32_t)index;
        names++;
    }
    if (names == 0)
        return bfs_err_set(err, -EINVAL, "it names no column; the table's _schema lists them");
    return 0;
}

struct bfs_default_name bfs_header_default_name(size_t cell)
{
    struct bfs_default_name name;
    snprintf(name.text, sizeof(name.text), "column%zu", cell + 1);
    return name;
}
