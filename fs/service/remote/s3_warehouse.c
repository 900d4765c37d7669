/* A warehouse in an object store. An object appears whole or not at all, so nothing is renamed: a
 * draft is a nameless local file until it is uploaded, and one that is read is first downloaded. */
#include <stdlib.h>

#include "fs/service/remote/s3.h"
#include "fs/service/remote/s3_xml.h"
#include "layout/base/io.h"

static struct bfs_s3 *s3_of(struct bfs_warehouse *warehouse)
{
    return (struct bfs_s3 *)warehouse;
}

static int call_for_status(struct bfs_warehouse *warehouse, struct bfs_s3_call call,
                           struct bfs_err *err)
{
    struct bfs_http_reply reply = { 0 };
    int rc = bfs_s3_call(s3_of(warehouse), call, &reply, err);
    bfs_buffer_free(&reply.body);
    return rc;
}

static int get(struct bfs_warehouse *warehouse, const char *key, struct bfs_buffer *out,
               struct bfs_err *err)
{
    struct bfs_s3_call call = { .doing = "read", .key = key, .request.method = "GET" };
    struct bfs_http_reply reply = { 0 };
    int rc = bfs_s3_call(s3_of(warehouse), call, &reply, err);
    if (rc == 0)
        bfs_buffer_put(out, reply.body.data, reply.body.size);
    bfs_buffer_free(&reply.body);
    return rc < 0 ? rc : bfs_buffer_check(out, err);
}

static int put(struct bfs_warehouse *warehouse, const char *key, struct bfs_slice bytes,
               const char *condition, struct bfs_err *err)
{
    struct bfs_s3_checksum checksum = bfs_s3_checksum_of(bytes);
    struct bfs_s3_call call = {
        .doing = "write",
        .key = key,
        .request = { .method = "PUT", .headers = { checksum.header, condition }, .body = bytes },
    };
    return call_for_status(warehouse, call, err);
}

/* What is in the way may be this very request, from a try whose answer was lost. */
static int create(struct bfs_warehouse *warehouse, const char *key, struct bfs_slice bytes,
                  struct bfs_err *err)
{
    const char *condition = "If-None-Match: *";
    int rc = put(warehouse, key, bytes, condition, err);
    if (rc == -EBUSY)
        rc = put(warehouse, key, bytes, condition, err);
    if (rc != -EEXIST)
        return rc;
    struct bfs_s3_call call = { .doing = "read", .key = key, .request.method = "GET" };
    struct bfs_http_reply found = { 0 };
    struct bfs_err failure;
    rc = bfs_s3_call(s3_of(warehouse), call, &found, &failure);
    bool is_ours = rc == 0 && bfs_slice_equal(bfs_buffer_slice(&found.body), bytes);
    bfs_buffer_free(&found.body);
    if (rc < 0)
        return bfs_err_set(err, rc == -ENOENT ? -EIO : rc, "%s", failure.text);
    return is_ours ? 0 : -EEXIST;
}

static int replace(struct bfs_warehouse *warehouse, const char *key, struct bfs_slice bytes,
                   struct bfs_err *err)
{
    return put(warehouse, key, bytes, NULL, err);
}

static int remove_object(struct bfs_warehouse *warehouse, const char *key, struct bfs_err *err)
{
    struct bfs_s3_call call = { .doing = "remove", .key = key, .request.method = "DELETE" };
    int rc = call_for_status(warehouse, call, err);
    return rc == -ENOENT ? 0 : rc;
}

struct listing {
    struct bfs_s3 *s3;
    const char *folder;
    bfs_warehouse_visit *visit;
    void *context;
    struct bfs_buffer token; /* of the next page; empty at first and at the end */
    struct bfs_buffer text;
};

static int refuse_page(const struct listing *listing, const char *fault, struct bfs_err *err)
{
    return bfs_err_set(err, -EIO, "cannot list %s/%s: the server's answer %s",
                       listing->s3->url.data, listing->folder, fault);
}

/* An object whose name ends with a slash is how some tools show a folder. */
static int visit_keys(struct listing *listing, const char *page, struct bfs_err *err)
{
    const struct bfs_buffer *prefix = &listing->s3->prefix;
    struct bfs_buffer *key = &listing->text;
    bool is_encoded =
        bfs_xml_take(&(const char *){ page }, "EncodingType", key) && strcmp(key->data, "url") == 0;
    int rc = 0;
    while (rc == 0 && bfs_xml_take(&page, "Key", key)) {
        if (is_encoded)
            bfs_xml_decode_url(key);
        if (bfs_buffer_terminate(key) == NULL)
            break;
        if (strncmp(key->data, prefix->data, prefix->size) != 0 ||
            strncmp(key->data + prefix->size, listing->folder, strlen(listing->folder)) != 0)
            return refuse_page(listing, "has a key that was not asked for", err);
        if (bfs_warehouse_is_key(key->data + prefix->size))
            rc = listing->visit(listing->context, key->data + prefix->size, err);
    }
    return rc == 0 ? bfs_buffer_check(key, err) : rc;
}

/* A page may be empty and still not be the last. */
static int turn_page(struct listing *listing, const char *page, struct bfs_err *err)
{
    struct bfs_buffer *text = &listing->text;
    if (!bfs_xml_take(&(const char *){ page }, "IsTruncated", text) ||
        !bfs_xml_has(page, "/ListBucketResult"))
        return refuse_page(listing, "is not a whole listing", err);
    bool is_last = strcmp(text->data, "true") != 0;
    if (!is_last && (!bfs_xml_take(&page, "NextContinuationToken", text) || text->size == 0 ||
                     bfs_slice_equal(bfs_buffer_slice(text), bfs_buffer_slice(&listing->token))))
        return refuse_page(listing, "goes on, but does not say where", err);
    bfs_buffer_clear(&listing->token);
    bfs_buffer_put(&listing->token, text->data, is_last ? 0 : text->size);
    return bfs_buffer_terminate(&listing->token) == NULL ? bfs_err_memory(err) : 0;
}

static const char *make_query(const struct listing *listing, struct bfs_buffer *out)
{
    if (listing->token.size > 0) {
        bfs_buffer_put_text(out, "continuation-token=");
        bfs_url_put_escaped(out, listing->token.data, false);
        bfs_buffer_put_text(out, "&");
    }
    bfs_buffer_put_text(out, "encoding-type=url&list-type=2&prefix=");
    bfs_url_put_escaped(out, listing->s3->prefix.data, false);
    bfs_url_put_escaped(out, listing->folder, false);
    bfs_url_put_escaped(out, "/", false);
    return bfs_buffer_terminate(out);
}

static int list_page(struct listing *listing, struct bfs_err *err)
{
    struct bfs_buffer query = { 0 };
    struct bfs_http_reply reply = { 0 };
    struct bfs_s3_call call = { .doing = "list",
                                .key = listing->folder,
                                .is_of_bucket = true,
                                .query = make_query(listing, &query),
                                .request.method = "GET" };
    int rc = call.query == NULL ? bfs_err_memory(err) : bfs_s3_call(listing->s3, call, &reply, err);
    if (rc == 0)
        rc = turn_page(listing, reply.body.data, err);
    if (rc == 0)
        rc = visit_keys(listing, reply.body.data, err);
    bfs_buffer_free(&reply.body);
    bfs_buffer_free(&query);
    return rc;
}

static int list(struct bfs_warehouse *warehouse, const char *folder, bfs_warehouse_visit *visit,
                void *context, struct bfs_err *err)
{
    struct listing listing = { s3_of(warehouse), folder, visit, .context = context };
    int rc;
    do {
        rc = list_page(&listing, err);
    } while (rc == 0 && listing.token.size > 0);
    bfs_buffer_free(&listing.token);
    bfs_buffer_free(&listing.text);
    return rc;
}

static int open_scratch(struct bfs_warehouse *warehouse, struct bfs_err *err)
{
    const char *folder = s3_of(warehouse)->scratch_folder;
    int fd = bfs_io_open_scratch(folder);
    if (fd >= 0)
        return fd;
    (void)bfs_err_system(err, fd, "cannot make a scratch file in %s", folder);
    return fd == -ENOENT ? -EIO : fd;
}

static int begin_draft(struct bfs_warehouse *warehouse, const char *temporary_key,
                       struct bfs_draft_file *out, struct bfs_err *err)
{
    (void)temporary_key;
    *out = (struct bfs_draft_file){ .fd = open_scratch(warehouse, err) };
    return out->fd < 0 ? out->fd : 0;
}

static void discard_draft(struct bfs_warehouse *warehouse, struct bfs_draft_file *draft)
{
    (void)warehouse;
    bfs_io_close(draft->fd);
    draft->fd = -1;
}

static int publish_draft(struct bfs_warehouse *warehouse, struct bfs_draft_file *draft,
                         const char *key, struct bfs_err *err)
{
    int rc = bfs_s3_upload(s3_of(warehouse), key, draft->fd, err);
    discard_draft(warehouse, draft);
    return rc;
}

static int download(struct bfs_warehouse *warehouse, const char *key, struct bfs_err *err)
{
    int fd = open_scratch(warehouse, err);
    if (fd < 0)
        return fd;
    struct bfs_s3_call call = { .doing = "read",
                                .key = key,
                                .request = { .method = "GET", .download_fd = &fd } };
    int rc = call_for_status(warehouse, call, err);
    if (rc < 0)
        bfs_io_close(fd);
    return rc < 0 ? rc : fd;
}

static void interrupt(struct bfs_warehouse *warehouse)
{
    bfs_http_interrupt(s3_of(warehouse)->http);
}

static void close_warehouse(struct bfs_warehouse *warehouse)
{
    bfs_s3_free(s3_of(warehouse));
    free(warehouse);
}

int bfs_warehouse_open_s3(const char *url, const char *scratch_folder, struct bfs_warehouse **out,
                          struct bfs_err *err)
{
    static const struct bfs_warehouse_operations operations = {
        .get = get,
        .create = create,
        .replace = replace,
        .remove = remove_object,
        .list = list,
        .begin_draft = begin_draft,
        .publish_draft = publish_draft,
        .discard_draft = discard_draft,
        .open = download,
        .interrupt = interrupt,
        .close = close_warehouse,
    };
    struct bfs_s3 *s3 = calloc(1, sizeof(*s3));
    if (s3 == NULL)
        return bfs_err_memory(err);
    s3->warehouse.operations = &operations;
    int rc = bfs_s3_init(s3, url, scratch_folder, err);
    if (rc < 0)
        close_warehouse(&s3->warehouse);
    else
        *out = &s3->warehouse;
    return rc;
}
