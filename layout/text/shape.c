#include "layout/text/shape.h"

#include "layout/text/digits.h"

bool bfs_shape_is_comment(struct bfs_slice text)
{
    return text.size > 1 && text.data[0] == '#' && (text.data[1] == ' ' || text.data[1] == '#');
}

bool bfs_shape_starts_like_number(struct bfs_slice text)
{
    size_t sign = text.size > 1 && (text.data[0] == '-' || text.data[0] == '+');
    return text.size > 0 && bfs_is_digit(text.data[sign]);
}

bool bfs_shape_is_numeric(struct bfs_slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!bfs_is_digit(text.data[i]) && strchr("+-.,:/ TZ", text.data[i]) == NULL)
            return false;
    }
    return bfs_shape_starts_like_number(text);
}

bool bfs_shape_is_year(struct bfs_slice text)
{
    return text.size == 4 && (memcmp(text.data, "19", 2) == 0 || memcmp(text.data, "20", 2) == 0);
}

/* Whether text holds 10:00:00 or pid=7, as a line of a log does. */
static bool holds_value(struct bfs_slice text)
{
    for (size_t i = 1; i + 1 < text.size; i++) {
        const char *at = text.data + i;
        if (*at == '=' && at[-1] >= 'a' && at[-1] <= 'z' && i > 1 && at[-2] >= 'a' && at[1] != ' ')
            return true;
        if (*at == ':' && i + 4 < text.size && at[3] == ':' && bfs_is_digit(at[-1]) &&
            bfs_is_digit(at[1]) && bfs_is_digit(at[4]))
            return true;
    }
    return false;
}

static void count_words(struct bfs_shape *shape, struct bfs_slice text)
{
    for (bool is_first = true; text.size > 0; is_first = false) {
        struct bfs_slice word;
        bfs_slice_split(&text, ' ', &word);
        shape->words += word.size > 0;
        shape->has_quantity |= !is_first && bfs_shape_is_numeric(word) && !bfs_shape_is_year(word);
    }
}

struct bfs_shape bfs_shape_of(const struct bfs_split *split)
{
    const struct bfs_split_cell *first = &split->cells.items[0];
    struct bfs_slice first_name = bfs_split_name(first);
    struct bfs_shape shape = {
        .width = split->cells.count,
        .starts_empty = first_name.size == 0,
        .starts_with_number = bfs_shape_starts_like_number(first_name),
        .spaced = split->cells.count > 1,
        .is_comment = !first->quoted && bfs_shape_is_comment(first->text),
        .has_caption =
            first_name.size > 0 && (first_name.data[first_name.size - 1] == ':' ||
                                    memmem(first_name.data, first_name.size, ": ", 2) != NULL),
        .is_prose = first_name.size > 0 && !bfs_shape_is_numeric(first_name),
    };
    for (size_t i = 0; i < shape.width; i++) {
        const struct bfs_split_cell *cell = &split->cells.items[i];
        struct bfs_slice name = bfs_split_name(cell);
        bool follows_space =
            i == 0 || (!cell->quoted && cell->text.size > 0 && cell->text.data[0] == ' ');
        shape.spaced &= follows_space;
        if (name.size == 0)
            continue;
        shape.is_prose &= follows_space;
        shape.filled++;
        shape.reach = i + 1;
        shape.numbers += bfs_shape_starts_like_number(name);
        shape.values +=
            bfs_shape_is_numeric(name) ? i == 0 || !bfs_shape_is_year(name) : holds_value(name);
        count_words(&shape, name);
    }
    shape.is_prose &= shape.filled > 1 && shape.words > shape.filled;
    return shape;
}
