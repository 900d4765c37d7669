#include "layout/text/sniff.h"

#include "layout/base/array.h"
#include "layout/text/json.h"

static const struct signature {
    const char *start;
    const char *name;
    const char *converter;
} signatures[] = {
    { "\x1F\x8B", "gzip", "gzip -d" },
    { "\x28\xB5\x2F\xFD", "zstd", "zstd -d" },
    { "\xFF\xFE", "UTF-16", "iconv -f UTF-16 -t UTF-8" },
    { "\xFE\xFF", "UTF-16", "iconv -f UTF-16 -t UTF-8" },
};

int bfs_sniff_check_encoding(struct bfs_slice text, struct bfs_err *err)
{
    for (size_t i = 0; i < BFS_COUNT(signatures); i++) {
        const struct signature *signature = &signatures[i];
        size_t size = strlen(signature->start);
        if (text.size >= size && memcmp(text.data, signature->start, size) == 0)
            return bfs_err_set(err, -EINVAL, "%s input is not supported; pipe it through %s",
                               signature->name, signature->converter);
    }
    return 0;
}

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

int bfs_sniff_check_json(struct bfs_slice text, struct bfs_err *err)
{
    text = bfs_slice_trim(text);
    if (text.size > 0 && text.data[0] == '[')
        return bfs_err_set(err, -EINVAL,
                           "a JSON array is not supported as input; pipe it through jq -c '.[]'");
    if (text.size > 0 && strchr("{[", text.data[text.size - 1]) != NULL && text.data[0] == '{')
        return bfs_err_set(err, -EINVAL,
                           "JSON objects that span lines are not supported as input; pipe them "
                           "through jq -c .");
    return 0;
}
