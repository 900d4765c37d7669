#include "fs/service/remote/s3_xml.h"

#include "layout/base/array.h"
#include "layout/base/utf8.h"
#include "layout/route/percent.h"

static const struct {
    const char *reference;
    char byte;
} entities[] = {
    { "&amp;", '&' }, { "&lt;", '<' }, { "&gt;", '>' }, { "&quot;", '"' }, { "&apos;", '\'' },
};

/* Just past the name in its opening tag, or NULL. */
static const char *find_tag(const char *text, const char *name)
{
    size_t size = strlen(name);
    while ((text = strchr(text, '<')) != NULL) {
        text++;
        if (strncmp(text, name, size) == 0 && text[size] != '\0' &&
            strchr(">/ \t\r\n", text[size]) != NULL)
            return text + size;
    }
    return NULL;
}

bool bfs_xml_has(const char *document, const char *name)
{
    return find_tag(document, name) != NULL;
}

/* Returns the text after it. What is no reference stands for itself. */
static const char *put_reference(const char *text, struct bfs_buffer *out)
{
    for (size_t i = 0; i < BFS_COUNT(entities); i++) {
        if (strncmp(text, entities[i].reference, strlen(entities[i].reference)) == 0) {
            bfs_buffer_put_u8(out, (uint8_t)entities[i].byte);
            return text + strlen(entities[i].reference);
        }
    }
    bool is_hexadecimal = text[1] == '#' && text[2] == 'x';
    char *end = NULL;
    unsigned long point =
        text[1] == '#' ? strtoul(text + 2 + is_hexadecimal, &end, is_hexadecimal ? 16 : 10) : 0;
    if (point == 0 || point > 0x10ffff || *end != ';') {
        bfs_buffer_put_u8(out, '&');
        return text + 1;
    }
    char bytes[4];
    bfs_buffer_put(out, bytes, bfs_utf8_encode((uint32_t)point, bytes));
    return end + 1;
}

bool bfs_xml_take(const char **rest, const char *name, struct bfs_buffer *out)
{
    const char *tag = find_tag(*rest, name);
    const char *text = tag == NULL ? NULL : strchr(tag, '>');
    bfs_buffer_clear(out);
    if (text != NULL) {
        bool is_empty = text[-1] == '/';
        for (text++; !is_empty && *text != '<' && *text != '\0';) {
            if (*text == '&')
                text = put_reference(text, out);
            else
                bfs_buffer_put_u8(out, (uint8_t)*text++);
        }
        *rest = text;
    }
    return bfs_buffer_terminate(out) != NULL && text != NULL;
}

void bfs_xml_put_text(struct bfs_buffer *out, const char *text)
{
    for (; *text != '\0'; text++) {
        size_t i = 0;
        while (i < BFS_COUNT(entities) && entities[i].byte != *text)
            i++;
        if (i < BFS_COUNT(entities))
            bfs_buffer_put_text(out, entities[i].reference);
        else
            bfs_buffer_put_u8(out, (uint8_t)*text);
    }
}

void bfs_xml_decode_url(struct bfs_buffer *text)
{
    struct bfs_buffer decoded = { .failed = text->failed };
    for (char *plus = text->data; (plus = strchr(plus, '+')) != NULL;)
        *plus = ' ';
    bfs_percent_decode(bfs_buffer_slice(text), &decoded);
    bfs_buffer_free(text);
    *text = decoded;
}
