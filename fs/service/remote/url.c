#include "fs/service/remote/http.h"
#include "layout/route/percent.h"

static bool is_unreserved(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || strchr("-._~", byte) != NULL;
}

void bfs_url_put_escaped(struct bfs_buffer *out, const char *text, bool keeps_slashes)
{
    for (; *text != '\0'; text++) {
        if (is_unreserved(*text) || (keeps_slashes && *text == '/'))
            bfs_buffer_put_u8(out, (uint8_t)*text);
        else
            bfs_percent_put(*text, out);
    }
}

bool bfs_url_is_token(struct bfs_slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] <= ' ' || text.data[i] > '~')
            return false;
    }
    return text.size > 0;
}

int bfs_url_put_base(struct bfs_buffer *out, const char *url, const char *what, struct bfs_err *err)
{
    bool has_scheme = strncmp(url, "http://", strlen("http://")) == 0 ||
                      strncmp(url, "https://", strlen("https://")) == 0;
    const char *host = has_scheme ? strstr(url, "//") + 2 : "";
    if (*host == '\0' || *host == '/' || !bfs_url_is_token(bfs_slice_of(url)) ||
        strpbrk(url, "@?#") != NULL)
        return bfs_err_set(err, -EINVAL,
                           "%s must be http://HOST[:PORT][/PATH] or the same with https, with no "
                           "user, password or query",
                           what);
    size_t size = strlen(url);
    while (url[size - 1] == '/')
        size--;
    bfs_buffer_put(out, url, size);
    return bfs_buffer_terminate(out) == NULL ? bfs_err_memory(err) : 0;
}
