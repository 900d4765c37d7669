#include "layout/text/sniff.h"

#include "layout/text/framer.h"
#include "layout/text/json.h"

bool bfs_sniff_is_json(struct bfs_slice text)
{
    struct bfs_json_reader reader = { text, 0 };
    if (!bfs_json_take(&reader, '['))
        return bfs_json_peek(&reader) == '{';
    char next = bfs_json_peek(&reader);
    if (next == '{' || next == '\0')
        return true;

    /* "[INFO] started,7" and "[1],7" are rows. */
    struct bfs_slice value;
    struct bfs_err unused;
    reader.at = 0;
    return bfs_json_take_value(&reader, &value, &unused) == 0 &&
           bfs_json_expect_end(&reader, &unused) == 0;
}

bool bfs_sniff_is_empty_array(struct bfs_slice text)
{
    struct bfs_json_reader reader = { text, 0 };
    return bfs_json_take(&reader, '[') && bfs_json_take(&reader, ']');
}

bool bfs_sniff_separator(struct bfs_slice text, char *delimiter)
{
    size_t size = strlen("sep=");
    if (text.size != size + 1 || strncasecmp(text.data, "sep=", size) != 0 ||
        text.data[size] == '\0' || strchr(BFS_DELIMITERS, text.data[size]) == NULL)
        return false;
    *delimiter = text.data[size];
    return true;
}

char bfs_sniff_delimiter_of(const struct bfs_input_options *options)
{
    static const char delimiters[] = {
        [BFS_DELIMITER_AUTO] = '\0', [BFS_DELIMITER_COMMA] = ',', [BFS_DELIMITER_SEMICOLON] = ';',
        [BFS_DELIMITER_TAB] = '\t',  [BFS_DELIMITER_PIPE] = '|',
    };
    return delimiters[options->delimiter];
}
