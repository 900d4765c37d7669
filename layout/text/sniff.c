#include "layout/text/sniff.h"

#include "layout/base/array.h"
#include "layout/text/dialect.h"
#include "layout/text/json.h"

/* At an opening brace. A GUID and PostgreSQL's {1,2} are cells; a broken object has a colon. */
static bool opens_object(struct bfs_json_reader *reader)
{
    reader->at++;
    char next = bfs_json_peek(reader);
    struct bfs_slice inside = reader->text;
    bool is_closed = bfs_slice_split(&(struct bfs_slice){ inside.data, inside.size }, '}', &inside);
    return next == '"' || next == '}' || !is_closed ||
           memchr(inside.data, ':', inside.size) != NULL;
}

bool bfs_sniff_is_json(struct bfs_slice text)
{
    struct bfs_json_reader reader = { text, 0 };
    if (!bfs_json_take(&reader, '['))
        return bfs_json_peek(&reader) == '{' && opens_object(&reader);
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

int bfs_sniff_check_markup(struct bfs_slice text, struct bfs_err *err)
{
    static const char *const starts[] = { "<?xml", "<!doctype html", "<html", "<head>", "<table" };
    text = bfs_slice_trim(text);
    for (size_t i = 0; i < BFS_COUNT(starts); i++) {
        size_t size = strlen(starts[i]);
        if (text.size >= size && strncasecmp(text.data, starts[i], size) == 0)
            return bfs_err_set(err, -EINVAL, "the input is %s, not CSV or JSON; %s",
                               i == 0 ? "XML" : "an HTML page",
                               i == 0 ? "convert it" : "check the address that it came from");
    }
    return 0;
}

char bfs_sniff_delimiter_of(const struct bfs_input_options *options)
{
    static const char delimiters[] = {
        [BFS_DELIMITER_AUTO] = '\0', [BFS_DELIMITER_COMMA] = ',', [BFS_DELIMITER_SEMICOLON] = ';',
        [BFS_DELIMITER_TAB] = '\t',  [BFS_DELIMITER_PIPE] = '|',
    };
    return delimiters[options->delimiter];
}
