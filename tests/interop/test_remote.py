"""S3 and the REST catalog, on a real server. A proxy before the catalog loses and alters answers."""

import json
from dataclasses import replace

import pytest
from interop.lake_client import comparable
from interop.mocks import CatalogProxy, Reply, answer, lose_answer, lose_request
from interop.remote_lake import BUCKETED, EVENTS, FORMATS, RemoteLake, bulky_events, events

ODD = ["a b", "a+b", "50%", "%2F", "a/b", "é☃", "a=b&c", "?#", "<'\">", "..", "~*", "\\", None]


@pytest.fixture
def lake_format():
    return "iceberg"


@pytest.fixture
def lake(unmounted, reader, lake_format, seaweed, has_catalog):
    site = seaweed.make_site(has_catalog, folder="a b+é")
    site.start(unmounted)
    return RemoteLake(unmounted, reader, lake_format, site)


@pytest.mark.parametrize(
    "lake_format, has_catalog", [(name, False) for name in FORMATS] + [("iceberg", True)]
)
class TestOnEachSite:
    def test_changes_arrive_whatever_is_in_their_keys(self, lake):
        lake.create(EVENTS, BUCKETED | {"table.datalake.auto-compaction": "true"})
        lake.add(row for place, dt in enumerate(ODD) for row in events([place, place + 50], dt))
        lake.tier()
        lake.tier("ALTER TABLE t SET ('bucket.num' = '3'); ALTER TABLE t ADD COLUMN more INT")
        lake.add(events(range(100, 120), "later"))
        lake.mount.sql("DELETE FROM t WHERE id IN (1, 5, 54); CALL sys.purge('t')")
        assert lake.rows() == comparable(lake.mount.query("SELECT * FROM t"))
        assert lake.counts()["snapshots"] == 1

    def test_a_table_may_have_an_odd_name(self, lake, has_catalog):
        name = "a_1" if has_catalog else "A b+é=&~"  # this catalog takes only plain ones
        options = f"'table.datalake.enabled' = 'true', 'table.datalake.format' = '{lake.format}'"
        lake.mount.sql(
            f"CREATE TABLE `{name}` (id INT) WITH ({options}); INSERT INTO `{name}` VALUES (1);"
            f"CALL sys.tier('{name}')"
        )
        assert lake.ask("rows", name, None) == [{"id": 1}]

    def test_a_large_file_goes_in_parts(self, lake):
        lake.create(EVENTS)
        lake.add(rows := bulky_events())
        lake.tier()
        assert lake.rows() == rows


@pytest.fixture(scope="module")
def catalog(seaweed):
    with CatalogProxy(seaweed.catalog) as proxy:
        yield proxy


@pytest.fixture
def proxied(unmounted, reader, seaweed, catalog):
    """Has rows 0 and 1 in the lake, and 2 and 3 on their way."""
    site = seaweed.make_site()
    replace(site, catalog=catalog.url).start(unmounted)
    lake = RemoteLake(unmounted, reader, "iceberg", site)
    lake.create(EVENTS)
    lake.add(events([0, 1]))
    lake.tier()
    lake.add(events([2, 3]))
    yield lake
    catalog.faults.clear()


def rest_error(status, kind="SomeException", message="as the test asked"):
    return answer(status, json.dumps({"error": {"code": status, "type": kind, "message": message}}))


def applied(fault):
    return lambda request, serve: (serve(request), fault(request, serve))[1]


def test_a_commit_is_settled_whatever_the_catalog_answers(proxied, catalog):
    recovered = [lose_answer, rest_error(409), rest_error(429)]
    recovered += [applied(rest_error(status)) for status in (409, 500, 504)]
    failing = [lose_request, rest_error(500), rest_error(503), rest_error(200), answer(200, "<p>")]
    for id, fault in enumerate(recovered + failing, 4):
        proxied.add(events([id]))
        catalog.fail("POST", "add-snapshot", fault)
        if fault in failing:
            assert "cannot commit at the catalog" in proxied.failure()
        proxied.tier()
        assert not catalog.faults
        assert proxied.ids() == list(range(id + 1))


@pytest.mark.parametrize("when", ["before the next round", "during it", "after it"])
def test_a_commit_that_lands_late_counts_once(proxied, catalog, when):
    held = []
    catalog.fail("POST", "add-snapshot", lambda request, serve: held.append(request))
    proxied.failure()
    proxied.add(events([4]))
    if when == "before the next round":
        assert catalog.serve(held[0]).status == 200
    if when == "during it":
        catalog.fail("POST", "add-snapshot", lambda late, serve: serve(held[0]) and serve(late))
        assert "changed under a round" in proxied.failure()
    proxied.tier()
    if when == "after it":
        assert catalog.serve(held[0]).status == 409
    assert proxied.ids() == [0, 1, 2, 3, 4]


def test_a_stray_404_does_not_pass_for_a_missing_table(proxied, catalog):
    catalog.fail("GET", "tables/t", answer(404, "not found"))
    assert "check catalog and catalog.prefix" in proxied.failure()
    proxied.tier()
    assert proxied.ids() == [0, 1, 2, 3]


def test_the_prefix_is_asked_for_and_the_token_is_renewed_and_never_shown(proxied, catalog):
    def demand(token):
        def check(request, serve):
            sent = request.headers["Authorization"]
            if sent == f"Bearer {token}":
                return serve(request)
            echo = rest_error(401, message=sent)(request, serve)
            return Reply(401, echo.body.replace("/", "\\/"))

        catalog.faults.clear()
        catalog.fail("", "/namespaces", check, times=100)

    mount = proxied.mount
    token_file = mount.scratch / "token"
    token_file.write_text("first/token\n")
    mount.stop()
    demand("second/token")
    config = {"defaults": {"prefix": "wrong"}, "overrides": {"prefix": proxied.site.bucket}}
    catalog.fail("GET", "/v1/config", answer(200, json.dumps(config)), times=2)
    mount.start(
        f"warehouse={proxied.site.warehouse},catalog={catalog.url},catalog.token-file={token_file}"
    )
    assert "(Bearer ***********); give it a valid token" in proxied.failure()
    assert "first" not in proxied.status()["lake.error"] + "".join(mount.errors("t"))
    token_file.write_text("second/token\n")
    proxied.tier()
    assert proxied.ids() == [0, 1, 2, 3]
