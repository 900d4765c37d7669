/* A change is sent once only. Were it repeated, it could conflict with itself, and a conflict must
 * mean that nothing was changed. */
#include "fs/service/remote/rest_catalog.h"

#include <pthread.h>
#include <stdlib.h>

#include "fs/service/remote/http.h"
#include "fs/service/remote/secrets.h"
#include "layout/lake/json_text.h"

#define NAMESPACE "default"

struct rest_catalog {
    struct bfs_iceberg_catalog catalog;
    struct bfs_http *http;
    struct bfs_buffer url;
    char *token_file;

    pthread_mutex_t lock; /* protects the prefix, which is set once */
    char *prefix;         /* escaped, with a slash after it unless empty; NULL until it is known */
};

/* One request and its answer. Set the first two. */
struct exchange {
    struct rest_catalog *rest;
    const char *doing;
    struct bfs_buffer url;
    struct bfs_buffer token;
    long status;
    json_t *answer; /* or NULL if it was not JSON */
};

static void end_exchange(struct exchange *exchange)
{
    bfs_buffer_free(&exchange->url);
    bfs_buffer_free(&exchange->token);
    json_decref(exchange->answer);
}

static int authorize(struct exchange *exchange, struct bfs_buffer *header, struct bfs_err *err)
{
    bfs_buffer_clear(&exchange->token);
    int rc = bfs_token_read(exchange->rest->token_file, &exchange->token, err);
    if (rc < 0)
        return rc;
    bfs_buffer_printf(header, "Authorization: Bearer %s", exchange->token.data);
    return bfs_buffer_terminate(header) == NULL ? bfs_err_memory(err) : 0;
}

static int send_text(struct exchange *exchange, const char *body, struct bfs_http_reply *reply,
                     struct bfs_err *err)
{
    const struct rest_catalog *rest = exchange->rest;
    struct bfs_buffer authorization = { 0 };
    struct bfs_http_request request = { .method = body == NULL ? "GET" : "POST",
                                        .url = bfs_buffer_terminate(&exchange->url),
                                        .headers = { "Accept: application/json" },
                                        .is_once_only = body != NULL };
    if (body != NULL) {
        request.headers[1] = "Content-Type: application/json";
        request.headers[2] = "Expect:"; /* no waiting to be told to go on */
        request.body = bfs_slice_of(body);
    }
    int rc = request.url == NULL ? bfs_err_memory(err) : 0;
    if (rc == 0 && rest->token_file != NULL) {
        rc = authorize(exchange, &authorization, err);
        request.headers[3] = authorization.data;
    }
    if (rc == 0)
        rc = bfs_http_send(rest->http, &request, reply, err);
    bfs_buffer_free(&authorization);
    return rc;
}

static int in_context(const struct exchange *exchange, int rc, struct bfs_err *err)
{
    bfs_err_wrap(err, "cannot %s at the catalog %s", exchange->doing, exchange->rest->url.data);
    return rc;
}

/* A GET, or with a body a POST. Returns 0 whatever the status. */
static int send_json(struct exchange *exchange, const json_t *body, struct bfs_err *err)
{
    struct bfs_http_reply reply = { 0 };
    char *text = body == NULL ? NULL : bfs_json_dump(body, JSON_COMPACT);
    int rc =
        body != NULL && text == NULL ? bfs_err_memory(err) : send_text(exchange, text, &reply, err);
    free(text);
    json_decref(exchange->answer);
    exchange->status = reply.status;
    json_error_t fault;
    exchange->answer =
        rc < 0 ? NULL : bfs_json_load(bfs_buffer_slice(&reply.body), JSON_ALLOW_NUL, &fault);
    bfs_buffer_free(&reply.body);
    if (rc == 0 && exchange->answer == NULL && bfs_json_lacked_memory(&fault))
        rc = bfs_err_memory(err);
    return rc < 0 ? in_context(exchange, rc, err) : 0;
}

static const char *error_member(const struct exchange *exchange, const char *name)
{
    const json_t *error = json_object_get(exchange->answer, "error");
    const char *text = json_string_value(json_object_get(error, name));
    return text == NULL ? "" : text;
}

/* A 404 without the specification's error is some other server's, or a wrong prefix. */
static bool is_missing(const struct exchange *exchange)
{
    return exchange->status == 404 && strncmp(error_member(exchange, "type"), "NoSuch", 6) == 0 &&
           strcmp(error_member(exchange, "type"), "NoSuchWarehouseException") != 0;
}

/* A server may repeat what it was sent. */
static struct bfs_shown show_error_member(const struct exchange *exchange, const char *name)
{
    struct bfs_buffer text = { 0 };
    bfs_buffer_put_text(&text, error_member(exchange, name));
    bfs_secret_blot_out(&text, &exchange->token);
    struct bfs_shown shown = bfs_show(bfs_buffer_slice(&text));
    bfs_buffer_free(&text);
    return shown;
}

static int refuse(const struct exchange *exchange, int rc, struct bfs_err *err)
{
    long status = exchange->status;
    bfs_err_format(err, "it answered %ld %s (%s)", status, show_error_member(exchange, "type").text,
                   show_error_member(exchange, "message").text);
    if (status == 401 || status == 403 || status == 419) {
        bfs_err_append(err, "; give it a valid token in catalog.token-file");
        rc = -EACCES;
    } else if (status < 400 || (status == 404 && !is_missing(exchange))) {
        bfs_err_append(err,
                       ", which is not what a catalog answers; check catalog and catalog.prefix");
    }
    return in_context(exchange, rc, err);
}

/* Under the lock. A prefix from the catalog is already part of a URL. */
static int set_prefix(struct rest_catalog *rest, const char *prefix, bool is_escaped,
                      struct bfs_err *err)
{
    struct bfs_buffer text = { 0 };
    if (is_escaped && bfs_url_is_token(bfs_slice_of(prefix)) && strpbrk(prefix, "?#") == NULL)
        bfs_buffer_put_text(&text, prefix);
    else
        bfs_url_put_escaped(&text, prefix, true);
    if (text.size > 0 && text.data[text.size - 1] != '/')
        bfs_buffer_put_text(&text, "/");
    if (bfs_buffer_terminate(&text) == NULL) {
        bfs_buffer_free(&text);
        return bfs_err_memory(err);
    }
    rest->prefix = text.data;
    return 0;
}

static int ask_for_prefix(struct rest_catalog *rest, struct bfs_err *err)
{
    struct exchange exchange = { .rest = rest, .doing = "read the configuration" };
    bfs_buffer_printf(&exchange.url, "%s/v1/config", rest->url.data);
    int rc = send_json(&exchange, NULL, err);
    if (rc == 0 && (exchange.status != 200 || !json_is_object(exchange.answer)))
        rc = refuse(&exchange, -EIO, err);
    const json_t *prefix = json_object_get(json_object_get(exchange.answer, "overrides"), "prefix");
    if (!json_is_string(prefix))
        prefix = json_object_get(json_object_get(exchange.answer, "defaults"), "prefix");
    pthread_mutex_lock(&rest->lock);
    if (rc == 0 && rest->prefix == NULL)
        rc = set_prefix(rest, json_is_string(prefix) ? json_string_value(prefix) : "", true, err);
    pthread_mutex_unlock(&rest->lock);
    end_exchange(&exchange);
    return rc;
}

static const char *known_prefix(struct rest_catalog *rest)
{
    pthread_mutex_lock(&rest->lock);
    const char *prefix = rest->prefix;
    pthread_mutex_unlock(&rest->lock);
    return prefix;
}

/* Sends to the path, and to the table below it unless name is NULL. */
static int send_to(struct exchange *exchange, const char *path, const char *name,
                   const json_t *body, struct bfs_err *err)
{
    struct rest_catalog *rest = exchange->rest;
    int rc = known_prefix(rest) == NULL ? ask_for_prefix(rest, err) : 0;
    if (rc < 0)
        return rc;
    bfs_buffer_clear(&exchange->url);
    bfs_buffer_printf(&exchange->url, "%s/v1/%s%s", rest->url.data, known_prefix(rest), path);
    if (name != NULL) {
        bfs_buffer_put_text(&exchange->url, "/");
        bfs_url_put_escaped(&exchange->url, name, false);
    }
    return send_json(exchange, body, err);
}

/* Ends the exchange. `expected` is the one other status with a meaning, and its errno. */
static int take_metadata(struct exchange *exchange, int rc, bool is_expected, int expected,
                         json_t **metadata, struct bfs_err *err)
{
    json_t *found = json_object_get(exchange->answer, "metadata");
    if (rc == 0 && (exchange->status != 200 || !json_is_object(found)))
        rc = refuse(exchange, is_expected ? expected : -EIO, err);
    *metadata = rc == 0 ? json_incref(found) : NULL;
    end_exchange(exchange);
    return rc;
}

#define TABLES "namespaces/" NAMESPACE "/tables"

static int load(struct bfs_iceberg_catalog *catalog, const char *name, json_t **metadata,
                struct bfs_err *err)
{
    struct exchange exchange = { (struct rest_catalog *)catalog, .doing = "load the table" };
    int rc = send_to(&exchange, TABLES, name, NULL, err);
    return take_metadata(&exchange, rc, is_missing(&exchange), -ENOENT, metadata, err);
}

static int make_namespace(struct rest_catalog *rest, struct bfs_err *err)
{
    struct exchange exchange = { rest, .doing = "create the namespace '" NAMESPACE "'" };
    json_t *request = json_pack("{s[s] s{}}", "namespace", NAMESPACE, "properties");
    int rc = request == NULL ? bfs_err_memory(err)
                             : send_to(&exchange, "namespaces", NULL, request, err);
    if (rc == 0 && exchange.status != 200 && exchange.status != 409)
        rc = refuse(&exchange, -EIO, err);
    json_decref(request);
    end_exchange(&exchange);
    return rc;
}

static int create(struct bfs_iceberg_catalog *catalog, const char *name, json_t *request,
                  json_t **metadata, struct bfs_err *err)
{
    (void)name; /* it is in the request */
    struct exchange exchange = { (struct rest_catalog *)catalog, .doing = "create the table" };
    int rc = send_to(&exchange, TABLES, NULL, request, err);
    /* For a missing namespace, SeaweedFS answers 500. */
    bool may_lack_namespace = is_missing(&exchange) || exchange.status == 500;
    if (rc == 0 && may_lack_namespace && (rc = make_namespace(exchange.rest, err)) == 0)
        rc = send_to(&exchange, TABLES, NULL, request, err);
    return take_metadata(&exchange, rc, exchange.status == 409, -EAGAIN, metadata, err);
}

static int commit(struct bfs_iceberg_catalog *catalog, const char *name, json_t *request,
                  json_t **metadata, struct bfs_err *err)
{
    struct exchange exchange = { (struct rest_catalog *)catalog, .doing = "commit" };
    int rc = send_to(&exchange, TABLES, name, request, err);
    return take_metadata(&exchange, rc, exchange.status == 409, -EAGAIN, metadata, err);
}

static void close_catalog(struct bfs_iceberg_catalog *catalog)
{
    struct rest_catalog *rest = (struct rest_catalog *)catalog;
    bfs_http_free(rest->http);
    bfs_buffer_free(&rest->url);
    free(rest->token_file);
    free(rest->prefix);
    pthread_mutex_destroy(&rest->lock);
    free(rest);
}

static int use_token_file(struct rest_catalog *rest, const char *path, struct bfs_err *err)
{
    struct bfs_buffer token = { 0 };
    rest->token_file = strdup(path);
    int rc = rest->token_file == NULL ? bfs_err_memory(err) : bfs_token_read(path, &token, err);
    bfs_buffer_free(&token);
    return rc;
}

int bfs_rest_catalog_open(const struct bfs_rest_options *options, struct bfs_iceberg_catalog **out,
                          struct bfs_err *err)
{
    static const struct bfs_iceberg_catalog_operations operations = {
        .load = load, .create = create, .commit = commit, .close = close_catalog
    };
    struct rest_catalog *rest = malloc(sizeof(*rest));
    if (rest == NULL)
        return bfs_err_memory(err);
    *rest = (struct rest_catalog){ .catalog.operations = &operations,
                                   .lock = PTHREAD_MUTEX_INITIALIZER };
    const char *authorities;
    int rc = bfs_authorities_find("CURL_CA_BUNDLE", &authorities, err);
    if (rc == 0)
        rc = bfs_http_create(authorities, &rest->http, err);
    if (rc == 0)
        rc = bfs_url_put_base(&rest->url, options->url, "its value", err);
    if (rc == 0 && options->prefix != NULL)
        rc = set_prefix(rest, options->prefix, false, err);
    if (rc == 0 && options->token_file != NULL)
        rc = use_token_file(rest, options->token_file, err);
    if (rc < 0)
        close_catalog(&rest->catalog);
    else
        *out = &rest->catalog;
    return rc;
}

void bfs_rest_catalog_interrupt(struct bfs_iceberg_catalog *catalog)
{
    bfs_http_interrupt(((struct rest_catalog *)catalog)->http);
}
