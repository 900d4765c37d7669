"""Runs IcebergJava.java on the Iceberg jars that Trino comes with."""

import json
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import pytest

REQUEST_TIMEOUT_S = 120


class IcebergJava:
    """`url` is a REST catalog, whose tables go below `warehouse` unless they ask for a location."""

    def __init__(self, prefix: Path, environment: dict[str, str], warehouse: Path) -> None:
        home = prefix / "opt/trino-server"
        jars = ":".join(f"{home}/{folder}/*" for folder in ("plugin/iceberg", "plugin/iceberg/hdfs"))
        options = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-cp", jars]
        source = Path(__file__).with_name("IcebergJava.java")
        words = [f"{prefix}/lib/jvm/bin/java", *options, str(source), f"file://{warehouse}"]
        self.warehouse = warehouse
        self.process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        assert self.process.stdout is not None
        self.url = f"http://127.0.0.1:{int(self.process.stdout.readline())}"

    def run(self, command: str, table: str) -> Any:
        """`table` is a location, or a name in the catalog. Returns the current snapshot's id, but
        for `rows` and `drop`."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"{self.url}/run/{command}", table.encode(), REQUEST_TIMEOUT_S) as answer:
                return json.load(answer)
        except urllib.error.HTTPError as error:
            pytest.fail(f"{command}: {error.read().decode()}", pytrace=False)

    def stop(self) -> None:
        self.process.communicate()
