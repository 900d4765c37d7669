"""Several daemons feed one Iceberg table through SeaweedFS, all on this machine."""
import http.client
import json
import os
import time
from contextlib import ExitStack
from typing import Any

from .measure import Failure, Figure, check_count
from .mount import Mount, mounted
from .servers import HOST, Seaweed, Site, isolate
from .workspace import Workspace

SETTINGS = [(2, 1), (8, 1), (8, 4), (24, 1), (24, 4)]  # hosts, and their freshness in seconds
DURATION_S = 12
WRITE_INTERVAL_S = 0.1
TRIES_IN_A_NAME = 64  # a manifest list's name ends with the conflicts before it: tier/names.h


def _load_table(site: Site) -> bytes:
    assert site.catalog
    connection = http.client.HTTPConnection(HOST, int(site.catalog.rpartition(":")[2]))
    connection.request("GET", f"/v1/{site.bucket}/namespaces/default/tables/events")
    return connection.getresponse().read()


def _snapshots(table: bytes) -> list[dict[str, Any]]:
    snapshots = json.loads(table)["metadata"]["snapshots"]
    return sorted(snapshots, key=lambda snapshot: int(snapshot["sequence-number"]))


def _conflicts(snapshot: dict[str, Any]) -> int:
    return int(snapshot["manifest-list"].removesuffix(".avro")[-2:], 16) % TRIES_IN_A_NAME


def _feed(mounts: list[Mount]) -> int:
    """Returns the count of rows."""
    rows = 0
    deadline = time.monotonic() + DURATION_S
    while time.monotonic() < deadline:
        for mount in mounts:
            with (mount.root / "events/_append").open("a") as file:
                file.write(f'{{"id":{rows}}}\n')
            rows += 1
        time.sleep(WRITE_INTERVAL_S)
    return rows


def _measure(workspace: Workspace, site: Site, hosts: int, freshness_s: int) -> list[Figure]:
    with ExitStack() as stack:
        environment = isolate(os.environ) | site.environment
        mounts = [
            stack.enter_context(mounted(workspace, site.options, environment)) for _ in range(hosts)
        ]
        for mount in mounts:
            mount.sql(
                "CREATE TABLE events (id BIGINT) WITH ('table.datalake.enabled' = 'true', "
                "'table.datalake.format' = 'iceberg', 'table.datalake.shared' = 'true', "
                f"'table.datalake.freshness' = '{freshness_s}s'); "
                "INSERT INTO events VALUES (-1); CALL sys.tier('events')"
            )
        rows = _feed(mounts)
        commits = _snapshots(_load_table(site))[hosts:]
        if not commits:
            raise Failure("nothing was committed")
        for mount in mounts:
            mount.sql("CALL sys.tier('events')")
    table = _load_table(site)
    snapshots = _snapshots(table)
    check_count("rows in the lake", int(snapshots[-1]["summary"]["total-records"]), hosts + rows)
    label = f"{hosts} hosts, {freshness_s} s:"
    return [
        Figure(f"{label} commits a second", len(commits) / DURATION_S, 1),
        Figure(f"{label} conflicts a commit", sum(map(_conflicts, commits)) / len(commits), 2),
        Figure(f"{label} metadata bytes a snapshot", len(table) / len(snapshots)),
    ]


def run(workspace: Workspace) -> list[Figure]:
    if not workspace.duckdb:
        raise Failure("this case needs SeaweedFS, which comes with the readers")
    with workspace.scratch() as folder, Seaweed(workspace.duckdb.with_name("weed"), folder) as server:
        return [
            figure
            for hosts, freshness_s in SETTINGS
            for figure in _measure(workspace, server.make_shared_site(), hosts, freshness_s)
        ]
