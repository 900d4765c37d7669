"""SeaweedFS on loopback: S3, and an Iceberg REST catalog whose tables are in one of its buckets.

    def test_rows_reach_the_catalog(unmounted, seaweed):
        site = seaweed.make_site()
        site.start(unmounted)

tools/bench uses it too, through a link.
"""

import contextlib
import http.client
import json
import os
import random
import socket
import subprocess
import threading
import time
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Mapping

HOST = "127.0.0.1"
REGION = "us-east-1"
ACCESS_KEY = "test-access-key"
SECRET_KEY = "test-secret-key"
START_TIMEOUT_S = 60


def free_ports(count: int) -> list[int]:
    """Below those that the kernel gives to clients, so that they are still free at a restart."""
    ports = []
    for port in random.SystemRandom().sample(range(20000, 32000), 1000):
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        ports.append(port)
        if len(ports) == count:
            return ports
    raise OSError("there are no free ports")


def isolate(environment: Mapping[str, str]) -> dict[str, str]:
    """Without the user's own credentials, endpoints and proxies."""
    kept = {
        name: value
        for name, value in environment.items()
        if not name.startswith("AWS_") and not name.lower().endswith("_proxy")
    }
    return kept | {"AWS_EC2_METADATA_DISABLED": "true"}


@dataclass
class Site:
    """An empty warehouse. With a catalog, the bucket's name is its prefix."""

    endpoint: str
    bucket: str
    catalog: str | None = None
    folder: str = ""

    @property
    def warehouse(self) -> str:
        return f"s3://{self.bucket}/{self.folder}".rstrip("/")

    @property
    def options(self) -> str:
        catalog = f",catalog={self.catalog},catalog.prefix={self.bucket}" if self.catalog else ""
        return f"warehouse={self.warehouse}{catalog}"

    @property
    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        }

    def start(self, mount: Any) -> None:
        mount.environment = isolate(mount.environment) | self.environment
        mount.start(self.options)


class Forwarder(BaseHTTPRequestHandler):
    server: "Turnstile"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        catalog = http.client.HTTPConnection(HOST, self.server.catalog_port, timeout=30)
        with contextlib.closing(catalog), contextlib.suppress(OSError, http.client.HTTPException):
            with self.server.turn if self.command == "POST" else threading.Lock():
                catalog.request(self.command, self.path, body, dict(self.headers))
                reply = catalog.getresponse()
                body = reply.read()
            self.send_response(reply.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_HEAD = do_GET

    def log_message(self, format: str, *_: Any) -> None:
        pass


class Turnstile(ThreadingHTTPServer):
    """Lets one change at a time through to the catalog. That of SeaweedFS 4.18 checks a commit's
    requirements and stores it in two steps, so of two at once both can succeed, and one is lost."""

    request_queue_size = 256

    def __init__(self, catalog_port: int) -> None:
        super().__init__((HOST, 0), Forwarder)
        self.catalog_port = catalog_port
        self.turn = threading.Lock()
        self.url = f"http://{HOST}:{self.server_port}"


class Seaweed:
    """One process. Its data and ports last across kill() and start(). After each start it holds
    back uploads for about 15 s."""

    LISTENERS = ["s3.port", "s3.port.iceberg", "s3.port.grpc"] + [
        f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
    ]

    def __init__(self, weed: Path, folder: Path) -> None:
        self.weed = weed
        self.folder = Path(folder)
        self.ports = dict(zip(self.LISTENERS, free_ports(len(self.LISTENERS))))
        self.endpoint = f"http://{HOST}:{self.ports['s3.port']}"
        self.catalog = f"http://{HOST}:{self.ports['s3.port.iceberg']}"
        self.process: subprocess.Popen[bytes]
        self._site_count = 0
        identity = {
            "name": "test",
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def start(self) -> None:
        words = [str(self.weed), "-logtostderr", "server", "-dir=."]
        words += [f"-ip={HOST}", f"-ip.bind={HOST}"]
        words += ["-master.telemetry=false", "-master.electionTimeout=400ms"]
        words += ["-master.volumeSizeLimitMB=4096", "-volume.max=400", "-volume.minFreeSpace=0"]
        words += ["-s3", "-s3.config=s3.json"]
        words += [f"-{name}={port}" for name, port in self.ports.items()]
        environment = isolate(os.environ) | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                words, cwd=self.folder, env=environment, stdout=log, stderr=log
            )
        deadline = time.monotonic() + START_TIMEOUT_S
        while not self._is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise OSError(f"SeaweedFS did not start; see {self.folder / 'log'}")
            time.sleep(0.05)

    def _get(self, listener: str, path: str) -> bytes:
        connection = http.client.HTTPConnection(HOST, self.ports[listener], timeout=5)
        try:
            connection.request("GET", path)
            return connection.getresponse().read()
        except (OSError, http.client.HTTPException):
            return b""
        finally:
            connection.close()

    def _is_ready(self) -> bool:
        return bool(
            self._get("s3.port", "/")
            and self._get("s3.port.iceberg", "/v1/config")
            and b'"Url"' in self._get("master.port", "/dir/status")
        )

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        for port in self.ports.values():
            for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                path.unlink()

    def make_site(self, has_catalog: bool = True, folder: str = "") -> Site:
        """In a new bucket. A catalog's takes only Iceberg tables, and only at its top."""
        self._site_count += 1
        bucket = f"lake-{self._site_count}"
        if has_catalog:
            self._shell(f"s3tables.bucket -create -name {bucket} -account 000000000000")
            return Site(self.endpoint, bucket, self.catalog)
        self._shell(f"s3.bucket.create -name {bucket}")
        return Site(self.endpoint, bucket, None, folder)

    def make_shared_site(self) -> Site:
        """For several writers of one table."""
        return replace(self.make_site(), catalog=self._turnstile.url)

    def _shell(self, line: str) -> None:
        master = f"{HOST}:{self.ports['master.port']}.{self.ports['master.port.grpc']}"
        subprocess.run(
            [self.weed, "shell", f"-master={master}"],
            input=line.encode(),
            cwd=self.folder,
            env=isolate(os.environ),
            capture_output=True,
            check=True,
            timeout=START_TIMEOUT_S,
        )

    def __enter__(self) -> "Seaweed":
        self.start()
        self._turnstile = Turnstile(self.ports["s3.port.iceberg"])
        threading.Thread(target=self._turnstile.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._turnstile.shutdown()
        self._turnstile.server_close()
        self.kill()
