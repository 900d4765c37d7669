#include "layout/text/nesting.h"

#include "layout/text/block.h"

static void follow_string(struct bfs_nesting *nesting, char byte)
{
    if (byte == '\n' || (byte == '"' && !nesting->escaped))
        nesting->in_string = false;
    nesting->escaped = nesting->in_string && byte == '\\' && !nesting->escaped;
}

static bool is_outermost(const struct bfs_nesting *nesting)
{
    return nesting->objects == 0 && nesting->arrays == 0;
}

/* Whether a byte outside any string belongs to what follows the value. */
static bool is_past_end(const struct bfs_nesting *nesting, char byte)
{
    if (is_outermost(nesting))
        return byte == ',' || byte == ']' || byte == '\n';
    char last = nesting->last_token;
    bool takes_value = last == ':' || last == '[' || (last == ',' && nesting->arrays > 0);
    return byte == '{' && nesting->at_line_start && !takes_value;
}

/* Returns true if the byte closes the value. */
static bool follow_token(struct bfs_nesting *nesting, char byte)
{
    nesting->at_line_start = false;
    nesting->last_token = byte;
    nesting->in_string = byte == '"';
    nesting->objects += byte == '{';
    nesting->arrays += byte == '[';
    if (byte == '}' && nesting->objects > 0)
        nesting->objects--;
    else if (byte == ']' && nesting->arrays > 0)
        nesting->arrays--;
    else
        return false;
    return is_outermost(nesting);
}

bool bfs_nesting_follow(struct bfs_nesting *nesting, struct bfs_slice text, size_t *size_bytes,
                        uint64_t *lines)
{
    for (size_t at = 0; at < text.size; at++) {
        if (nesting->in_string && !nesting->escaped)
            at = bfs_block_find(text, at, bfs_class_json_special);
        if (at == text.size)
            break;
        char byte = text.data[at];
        if (nesting->in_string) {
            follow_string(nesting, byte);
        } else if (is_past_end(nesting, byte)) {
            *size_bytes = at;
            return true;
        } else if (!bfs_is_space(byte) && follow_token(nesting, byte)) {
            *size_bytes = at + 1;
            return true;
        }
        if (byte == '\n') {
            nesting->at_line_start = true;
            ++*lines;
        }
    }
    *size_bytes = text.size;
    return false;
}
