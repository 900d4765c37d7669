#include "fs/service/remote/s3.h"

#include "fs/service/remote/s3_xml.h"
#include "fs/service/remote/secrets.h"
#include "layout/base/array.h"
#include "layout/base/utf8.h"

#define SCHEME "s3://"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-"

static const char *first_set(const char *name, const char *other)
{
    return bfs_environment(name) != NULL ? bfs_environment(name) : bfs_environment(other);
}

/* A name with a dot cannot be part of a host's, since no certificate would match it. */
static int locate_bucket(struct bfs_s3 *s3, struct bfs_slice bucket, struct bfs_err *err)
{
    const char *endpoint = first_set("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    const char *region = first_set("AWS_REGION", "AWS_DEFAULT_REGION");
    region = region == NULL ? "us-east-1" : region;
    if (region[strspn(region, NAME_BYTES "_")] != '\0')
        return bfs_err_set(err, -EINVAL, "AWS_REGION is '%s'; give one such as eu-west-1",
                           bfs_show(bfs_slice_of(region)).text);
    bfs_buffer_printf(&s3->signing_scope, "aws:amz:%s:s3", region);
    const char *domain = strncmp(region, "cn-", 3) == 0 ? "amazonaws.com.cn" : "amazonaws.com";
    int size = (int)bucket.size;
    if (endpoint == NULL && strspn(bucket.data, NAME_BYTES) >= bucket.size) {
        bfs_buffer_printf(&s3->bucket_url, "https://%.*s.s3.%s.%s", size, bucket.data, region,
                          domain);
        return 0;
    }
    int rc =
        endpoint == NULL ? 0 : bfs_url_put_base(&s3->bucket_url, endpoint, "AWS_ENDPOINT_URL", err);
    if (endpoint == NULL)
        bfs_buffer_printf(&s3->bucket_url, "https://s3.%s.%s", region, domain);
    bfs_buffer_printf(&s3->bucket_url, "/%.*s", size, bucket.data);
    return rc;
}

static int parse_url(struct bfs_s3 *s3, const char *url, struct bfs_err *err)
{
    size_t size = strlen(url);
    while (size > strlen(SCHEME) && url[size - 1] == '/')
        size--;
    bfs_buffer_put(&s3->url, url, size);
    if (bfs_buffer_terminate(&s3->url) == NULL)
        return bfs_err_memory(err);
    const char *path = s3->url.data + strlen(SCHEME);
    struct bfs_slice bucket = { path, strspn(path, NAME_BYTES "._ABCDEFGHIJKLMNOPQRSTUVWXYZ") };
    const char *rest = path + bucket.size;
    if ((*rest != '\0' && *rest != '/') || !bfs_warehouse_is_key(path) ||
        !bfs_utf8_is_printable(bfs_slice_of(path)))
        return bfs_err_set(err, -EINVAL,
                           "the warehouse must be s3://BUCKET or s3://BUCKET/PREFIX, with no "
                           "credentials, and no empty, '.' or '..' part");
    if (*rest == '/')
        bfs_buffer_printf(&s3->prefix, "%s/", rest + 1);
    return locate_bucket(s3, bucket, err);
}

int bfs_s3_init(struct bfs_s3 *s3, const char *url, const char *scratch_folder, struct bfs_err *err)
{
    struct bfs_aws_credentials credentials = { 0 };
    const char *authorities;
    int rc = bfs_authorities_find("AWS_CA_BUNDLE", &authorities, err);
    if (rc == 0)
        rc = bfs_http_create(authorities, &s3->http, err);
    if (rc == 0)
        rc = parse_url(s3, url, err);
    if (rc == 0)
        rc = bfs_aws_credentials_read(&credentials, err);
    bfs_aws_credentials_free(&credentials);
    s3->scratch_folder = strdup(scratch_folder);
    s3->warehouse.url = s3->url.data;
    if (rc == 0 && (s3->scratch_folder == NULL || bfs_buffer_terminate(&s3->prefix) == NULL ||
                    bfs_buffer_terminate(&s3->bucket_url) == NULL ||
                    bfs_buffer_terminate(&s3->signing_scope) == NULL))
        rc = bfs_err_memory(err);
    return rc;
}

void bfs_s3_free(struct bfs_s3 *s3)
{
    bfs_http_free(s3->http);
    bfs_buffer_free(&s3->url);
    bfs_buffer_free(&s3->bucket_url);
    bfs_buffer_free(&s3->prefix);
    bfs_buffer_free(&s3->signing_scope);
    free(s3->scratch_folder);
}

static const char *make_url(const struct bfs_s3 *s3, const struct bfs_s3_call *call,
                            struct bfs_buffer *out)
{
    bfs_buffer_printf(out, "%s/", s3->bucket_url.data);
    if (!call->is_of_bucket) {
        bfs_url_put_escaped(out, s3->prefix.data, true);
        bfs_url_put_escaped(out, call->key, true);
    }
    if (call->query != NULL)
        bfs_buffer_printf(out, "?%s", call->query);
    return bfs_buffer_terminate(out);
}

/* The body is not part of the signature: TLS protects it from others, and a checksum from faults.
 */
static int sign_and_send(struct bfs_s3 *s3, struct bfs_s3_call *call,
                         const struct bfs_aws_credentials *credentials,
                         struct bfs_http_reply *reply, struct bfs_err *err)
{
    struct bfs_http_request *request = &call->request;
    struct bfs_buffer url = { 0 };
    struct bfs_buffer token = { 0 };
    bfs_buffer_printf(&token, "x-amz-security-token: %s", credentials->session_token.data);
    request->url = make_url(s3, call, &url);
    request->signing_scope = s3->signing_scope.data;
    request->access_key = credentials->access_key.data;
    request->secret_key = credentials->secret_key.data;
    request->headers[BFS_HTTP_MOST_HEADERS - 2] = "x-amz-content-sha256: UNSIGNED-PAYLOAD";
    if (credentials->session_token.size > 0)
        request->headers[BFS_HTTP_MOST_HEADERS - 1] = bfs_buffer_terminate(&token);
    int rc = url.failed || token.failed ? bfs_err_memory(err)
                                        : bfs_http_send(s3->http, request, reply, err);
    bfs_buffer_free(&url);
    bfs_buffer_free(&token);
    return rc;
}

/* A missing bucket is not a missing key: that would pass for a lake with no table in it. */
static int errno_of(const struct bfs_s3_call *call, long status, const char *code)
{
    if (status == 404 && !call->is_of_bucket && strcmp(code, "NoSuchKey") == 0)
        return -ENOENT;
    if (status == 412)
        return -EEXIST;
    if (status == 409)
        return -EBUSY;
    return status == 401 || status == 403 ? -EACCES : -EIO;
}

static const char *cure_for(long status, const char *code)
{
    if (strcmp(code, "NoSuchBucket") == 0)
        return "; create the bucket";
    if (status == 301 || status == 307 || strcmp(code, "AuthorizationHeaderMalformed") == 0)
        return "; set AWS_REGION to the bucket's";
    if (strcmp(code, "ExpiredToken") == 0)
        return "; renew the credentials, in AWS_SHARED_CREDENTIALS_FILE or by mounting again";
    if (strcmp(code, "RequestTimeTooSkewed") == 0)
        return "; set this host's clock";
    return status == 401 || status == 403
               ? "; check the credentials, and that they may list, read, "
                 "write and delete there"
               : "";
}

/* A server may repeat what it was sent. */
static void take_without_secrets(const char *document, const char *name,
                                 const struct bfs_aws_credentials *credentials,
                                 struct bfs_buffer *out)
{
    (void)bfs_xml_take(&document, name, out);
    bfs_secret_blot_out(out, &credentials->session_token);
    bfs_secret_blot_out(out, &credentials->secret_key);
    bfs_secret_blot_out(out, &credentials->access_key);
}

static int explain(const struct bfs_s3_call *call, const struct bfs_aws_credentials *credentials,
                   const struct bfs_http_reply *reply, struct bfs_err *err)
{
    struct bfs_buffer code = { 0 };
    struct bfs_buffer message = { 0 };
    take_without_secrets(reply->body.data, "Code", credentials, &code);
    take_without_secrets(reply->body.data, "Message", credentials, &message);
    int rc = code.failed || message.failed
                 ? bfs_err_memory(err)
                 : bfs_err_set(err, errno_of(call, reply->status, code.data),
                               "the server answered %ld %s (%s)%s", reply->status,
                               bfs_show(bfs_buffer_slice(&code)).text,
                               bfs_show(bfs_buffer_slice(&message)).text,
                               cure_for(reply->status, code.data));
    bfs_buffer_free(&code);
    bfs_buffer_free(&message);
    return rc;
}

/* The end of a multipart upload sends its status before it knows, and then fails in the body. */
static bool is_success(const struct bfs_s3_call *call, const struct bfs_http_reply *reply)
{
    if (strcmp(call->request.method, "GET") == 0 && !call->is_of_bucket)
        return reply->status == 200; /* and the body is the object, whatever it looks like */
    return (reply->status == 200 || reply->status == 204) &&
           !bfs_xml_has(reply->body.data, "Error");
}

int bfs_s3_call(struct bfs_s3 *s3, struct bfs_s3_call call, struct bfs_http_reply *reply,
                struct bfs_err *err)
{
    struct bfs_aws_credentials credentials = { 0 };
    int rc = bfs_warehouse_is_key(call.key)
                 ? bfs_aws_credentials_read(&credentials, err)
                 : bfs_err_set(err, -EINVAL, "it is outside the warehouse");
    if (rc == 0)
        rc = sign_and_send(s3, &call, &credentials, reply, err);
    if (rc == 0 && !is_success(&call, reply))
        rc = explain(&call, &credentials, reply, err);
    bfs_aws_credentials_free(&credentials);
    if (rc < 0)
        bfs_err_wrap(err, "cannot %s %s/%s", call.doing, s3->url.data, call.key);
    return rc;
}
