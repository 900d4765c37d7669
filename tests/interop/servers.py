"""SeaweedFS on loopback: S3, and an Iceberg REST catalog whose tables are in one of its buckets.

    def test_rows_reach_the_catalog(unmounted, seaweed):
        site = seaweed.make_site()
        site.start(unmounted)

It needs nothing but the standard library.
"""

import http.client
import json
import os
import random
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"
REGION = "us-east-1"
ACCESS_KEY = "test-access-key"
SECRET_KEY = "test-secret-key"
START_TIMEOUT_S = 60


def free_ports(count):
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


def isolate(environment):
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
    def warehouse(self):
        return f"s3://{self.bucket}/{self.folder}".rstrip("/")

    @property
    def options(self):
        catalog = f",catalog={self.catalog},catalog.prefix={self.bucket}" if self.catalog else ""
        return f"warehouse={self.warehouse}{catalog}"

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        }

    def start(self, mount):
        mount.environment = isolate(mount.environment) | self.environment
        mount.start(self.options)


class Seaweed:
    """One process. Its data and ports last across kill() and start()."""

    LISTENERS = ["s3.port", "s3.port.iceberg", "s3.port.grpc"] + [
        f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
    ]

    def __init__(self, weed, folder):
        self.weed = weed
        self.folder = Path(folder)
        self.ports = dict(zip(self.LISTENERS, free_ports(len(self.LISTENERS))))
        self.endpoint = f"http://{HOST}:{self.ports['s3.port']}"
        self.catalog = f"http://{HOST}:{self.ports['s3.port.iceberg']}"
        self.process = None
        self._site_count = 0
        self._buckets = set()
        identity = {
            "name": "test",
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def start(self):
        words = [self.weed, "-logtostderr", "server", "-dir=.", f"-ip={HOST}", f"-ip.bind={HOST}"]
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

    def _get(self, listener, path, timeout_s=5):
        connection = http.client.HTTPConnection(HOST, self.ports[listener], timeout=timeout_s)
        try:
            connection.request("GET", path)
            return connection.getresponse().read()
        except (OSError, http.client.HTTPException):
            return b""
        finally:
            connection.close()

    def _is_ready(self):
        return (
            self._get("s3.port", "/")
            and self._get("s3.port.iceberg", "/v1/config")
            and b'"Url"' in self._get("master.port", "/dir/status")
        )

    def kill(self):
        self.process.kill()
        self.process.wait()
        for port in self.ports.values():
            for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                path.unlink()

    def make_site(self, has_catalog=True, folder=""):
        """A catalog's bucket takes only Iceberg tables, at its top. Other sites share a bucket,
        since any but the first has to wait until the server has run for 15 s."""
        self._site_count += 1
        name = f"lake-{self._site_count}"
        if has_catalog:
            self._make_bucket(name, f"s3tables.bucket -create -name {name} -account 000000000000")
            return Site(self.endpoint, name, self.catalog)
        self._make_bucket("plain", "s3.bucket.create -name plain")
        return Site(self.endpoint, "plain", None, name + folder)

    def _make_bucket(self, name, line):
        if name not in self._buckets:
            self._shell(line)
            self._get("master.port", f"/vol/grow?collection={name}&count=1", START_TIMEOUT_S)
            self._buckets.add(name)

    def _shell(self, line):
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

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
