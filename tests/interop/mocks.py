"""Servers on loopback that misbehave on request: an S3 in memory, and a proxy for a catalog.

    s3.fail("PUT", "parquet", answer(503), times=2)

A fault is a function of the request and of `serve`, which acts on it. It returns the reply, or None
to close the connection without one.
"""

import base64
import contextlib
import hashlib
import hmac
import http.client
import re
import ssl
import threading
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from interop.servers import ACCESS_KEY, HOST, REGION, SECRET_KEY


@dataclass
class Request:
    method: str
    target: str
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))


@dataclass
class Reply:
    status: int
    body: bytes | str = b""
    headers: dict = field(default_factory=dict)


def answer(*reply):
    return lambda request, serve: Reply(*reply)


def lose_request(request, serve):
    return None


def lose_answer(request, serve):
    serve(request)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def exchange(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.take(Request(self.command, self.path, self.headers, body))
        if reply is None:
            self.close_connection = True
            return
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = exchange

    def handle(self):
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            super().handle()

    def log_message(self, *_):
        pass


class Mock(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__((HOST, 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.server_port}"
        self.requests = []
        self.faults = []
        self._lock = threading.Lock()

    def fail(self, method, pattern, fault, times=1):
        """For the next requests whose target and body match. Both are regular expressions."""
        self.faults += [(method, pattern, fault)] * times

    def take(self, request):
        text = request.target + request.body[:4096].decode("latin-1")
        with self._lock:
            self.requests.append(request)
            for place, (method, pattern, fault) in enumerate(self.faults):
                if re.match(method, request.method) and re.search(pattern, text):
                    del self.faults[place]
                    break
            else:
                fault = None
        return fault(request, self.serve) if fault else self.serve(request)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class CatalogProxy(Mock):
    def __init__(self, catalog):
        super().__init__()
        self.catalog = urlsplit(catalog)

    def serve(self, request):
        connection = http.client.HTTPConnection(HOST, self.catalog.port, timeout=30)
        with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
            headers = {"Content-Type": "application/json"}
            connection.request(request.method, request.target, request.body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.read(), headers)


def s3_error(status, code, message="as the test asked"):
    return Reply(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>")


def signature(request, secret, scope, names):
    """Signature Version 4. S3 signs the decoded path, escaped; other services, the path as it was
    sent, escaped again, and the body."""
    is_s3 = scope.endswith("/s3/aws4_request")
    path = quote(request.path if is_s3 else urlsplit(request.target).path)
    query = sorted((quote(name, ""), quote(value, "")) for name, value in request.query.items())
    lines = [request.method, path, "&".join(map("=".join, query))]
    lines += [f"{name}:{request.headers[name]}" for name in sorted(names.split(";"))]
    body_hash = hashlib.sha256(request.body).hexdigest()
    lines += ["", names, request.headers["x-amz-content-sha256"] if is_s3 else body_hash]
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    text = f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}"
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def is_signed(request, credentials, region, service):
    """The credentials map an access key to its secret and session token."""
    pattern = r"AWS4-HMAC-SHA256 Credential=(.*?)/(.*), ?SignedHeaders=(.*), ?Signature=(.*)"
    key, scope, names, found = re.fullmatch(pattern, request.headers["Authorization"]).groups()
    secret, token = credentials.get(key, (None, None))
    needed = {name.lower() for name in request.headers if name.lower().startswith("x-amz-")}
    return (
        secret is not None
        and request.headers["x-amz-security-token"] == token
        and needed | {"host"} <= set(names.split(";"))
        and scope == f"{request.headers['x-amz-date'][:8]}/{region}/{service}/aws4_request"
        and found == signature(request, secret, scope, names)
    )


def checksum(body):
    return base64.b64encode(zlib.crc32(body).to_bytes(4, "big")).decode()


class S3(Mock):
    """One bucket. Every other page of a listing is empty."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.bucket = "lake"
        self.page_keys = 2
        self.honours_conditions = True
        self.objects = {}
        self.uploads = {}
        self.credentials = {ACCESS_KEY: (SECRET_KEY, None)}

    def serve(self, request):
        bucket, _, key = request.path[1:].partition("/")
        if not is_signed(request, self.credentials, REGION, "s3"):
            return s3_error(403, "SignatureDoesNotMatch")
        if bucket != self.bucket:
            return s3_error(404, "NoSuchBucket")
        if request.method == "PUT":
            assert request.headers["x-amz-checksum-crc32"] == checksum(request.body)
        if request.query.keys() & {"uploads", "uploadId"}:
            return self.upload(request, key)
        if request.method == "PUT":
            is_conditional = self.honours_conditions and request.headers["If-None-Match"] == "*"
            if is_conditional and key in self.objects:
                return s3_error(412, "PreconditionFailed")
            self.objects[key] = request.body
            return Reply(200)
        if request.method == "DELETE":
            self.objects.pop(key, None)
            return Reply(204)
        return self.read(request, key) if key else self.list(request.query)

    def read(self, request, key):
        if key not in self.objects:
            return s3_error(404, "NoSuchKey")
        if "Range" not in request.headers:
            return Reply(200, self.objects[key])
        first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
        return Reply(206, self.objects[key][first : last + 1])

    def list(self, query):
        """A token is the page's kind and the last key, with bytes that need every escape."""
        kind, _, after = query.get("continuation-token", "empty").partition("+/=&")
        keys = sorted(key for key in self.objects if key.startswith(query["prefix"]) and key > after)
        shown = [] if kind == "empty" else keys[: self.page_keys]
        encode = quote_plus if query.get("encoding-type") == "url" else escape
        page = f"<IsTruncated>{'true' if keys != shown else 'false'}</IsTruncated>"
        page += "".join(f"<Contents><Key>{encode(key)}</Key></Contents>" for key in shown)
        if keys != shown:
            token = f"empty+/=&{shown[-1]}" if shown else f"full+/=&{after}"
            page += f"<NextContinuationToken>{escape(token)}</NextContinuationToken>"
        page += "<EncodingType>url</EncodingType>" if encode is quote_plus else ""
        return Reply(200, f"<ListBucketResult>{page}</ListBucketResult>")

    def upload(self, request, key):
        if "uploads" in request.query:
            name = f"up+load/{len(self.requests)}="
            self.uploads[name] = {}
            return Reply(200, f"<Result><UploadId>{name}</UploadId></Result>")
        if request.method == "PUT":
            number = request.query["partNumber"]
            self.uploads[request.query["uploadId"]][f'"{number}"'] = request.body
            return Reply(200, "", {"ETag": f'"{number}"'})
        parts = self.uploads.pop(request.query["uploadId"])
        if request.method == "DELETE":
            return Reply(204)
        tags = ElementTree.fromstring(request.body).iterfind("{*}Part/{*}ETag")
        self.objects[key] = b"".join(parts[tag.text] for tag in tags)
        return Reply(200, "\n <CompleteMultipartUploadResult/>")
