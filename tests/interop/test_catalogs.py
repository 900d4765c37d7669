"""Authentication, warehouses and locations, against models of the catalogs that people run."""

import time
from dataclasses import replace

import pytest
from interop.mock_catalogs import Catalog, Glue, Issuer, Polaris, S3Tables, refusal
from interop.mocks import S3, answer, s3_error
from interop.remote_lake import BUCKETED, EVENTS, RemoteLake, events
from interop.servers import Site, isolate

SESSION = {
    "AWS_ACCESS_KEY_ID": "hidden-access",
    "AWS_SECRET_ACCESS_KEY": "hidden/secret+" * 6,  # longer than a block of SHA-256
    "AWS_SESSION_TOKEN": "hidden/session+=",
}


@pytest.fixture
def lake_format():
    return "iceberg"


@pytest.fixture
def s3():
    with S3() as server:
        server.credentials[SESSION["AWS_ACCESS_KEY_ID"]] = tuple(SESSION.values())[1:]
        yield server


@pytest.fixture
def connect(unmounted, reader, s3):
    """Mounts. The reader sees the catalog's tables through a catalog that is open to all."""

    def start(catalog, options, warehouse="s3://lake"):
        site = Site(s3.url, "lake")
        unmounted.environment = isolate(unmounted.environment) | site.environment | SESSION
        restart = unmounted.remount if unmounted.is_mounted() else unmounted.start
        restart(f"warehouse={warehouse},catalog={catalog.url},{options}")
        window.tables = catalog.tables
        return RemoteLake(unmounted, reader, "iceberg", replace(site, bucket="", catalog=window.url))

    with Catalog() as window:
        yield start


@pytest.fixture
def issuer():
    with Issuer() as server:
        yield server


@pytest.fixture
def polaris(issuer):
    with Catalog() as elsewhere, Polaris(issuer, elsewhere.url) as server:
        yield server
        assert not elsewhere.requests


@pytest.fixture
def oauth(unmounted, issuer, polaris):
    """The mount options for it."""
    (unmounted.scratch / "credential").write_text(":".join(issuer.client.values()) + "\r\n", "utf-8-sig")
    return (
        f"catalog.warehouse={polaris.warehouse},catalog.scope={issuer.scope},"
        f"catalog.credential-file={unmounted.scratch}/credential"
    )


def signed_for(catalog):
    return (
        f"catalog.warehouse={catalog.warehouse},catalog.signing-name={catalog.service},"
        f"catalog.signing-region={catalog.region}"
    )


def fill(lake):
    lake.create(EVENTS, BUCKETED)
    lake.add(events(range(6)))
    lake.tier()
    lake.tier("DELETE FROM t WHERE id = 2")
    assert lake.ids() == [0, 1, 3, 4, 5]


def failure(lake):
    """No secret is in it, nor anywhere else that it is shown."""
    text = lake.failure()
    assert "hidden" not in text + lake.status()["lake.error"] + "".join(lake.mount.errors("t"))
    return text


def test_a_catalog_that_refuses_our_location_chooses_one(connect, polaris, oauth, issuer, s3):
    lake = connect(polaris, oauth)
    fill(lake)
    assert lake.status()["lake.location"] == "s3://lake/polaris/default/t"
    lake.control("CALL sys.purge('t')")
    assert lake.counts()["snapshots"] == 1
    assert all(key.startswith("polaris/default/t/") for key in s3.objects)
    assert issuer.issued == 1


def test_a_location_outside_the_warehouse_is_named_and_left_alone(connect, polaris, oauth, s3):
    lake = connect(polaris, oauth, "s3://lake/other")
    lake.create(EVENTS)
    lake.add(events([1]))
    assert "s3://lake/polaris/default/t" in failure(lake)
    assert not s3.objects
    lake = connect(polaris, oauth, "s3://lake/polaris")
    lake.tier()
    assert lake.ids() == [1]


def test_tokens_are_renewed_when_refused_and_before_they_expire(connect, polaris, oauth, issuer):
    lake = connect(polaris, f"{oauth},catalog.oauth2-server-uri={issuer.url}/token/")
    fill(lake)
    issuer.lifetime_s = 1
    polaris.fail("POST", "add-snapshot", lambda sent, serve: issuer.valid.clear() or serve(sent))
    lake.add(events([6]))
    lake.tier()
    assert not polaris.faults and issuer.issued >= 2
    time.sleep(1)
    issued = issuer.issued
    lake.add(events([7]))
    lake.tier()
    assert issuer.issued > issued
    assert lake.ids() == [0, 1, 3, 4, 5, 6, 7]
    assert {request.target for request in issuer.requests} == {"/token/"}
    assert not any(b"client_secret" in request.body for request in polaris.requests)


def test_each_refusal_names_its_own_cure_and_no_secret(connect, polaris, oauth, issuer):
    lake = connect(polaris, "")
    lake.create(EVENTS)
    lake.add(events([1]))
    assert "give credentials in catalog.credential-file" in failure(lake)
    assert "check catalog.scope" in failure(connect(polaris, f"{oauth},catalog.scope=other"))
    assert "in catalog.warehouse" in failure(connect(polaris, oauth.partition(",")[2]))
    wrong = "catalog.warehouse=other," + oauth.partition(",")[2]
    assert "that catalog.warehouse names" in failure(connect(polaris, wrong))

    issuer.client["client_secret"] = "hidden-anew"
    lake = connect(polaris, oauth)
    assert "401 invalid_client (****" in failure(lake)
    (lake.mount.scratch / "credential").write_text("the-client:hidden-anew")
    with Issuer() as elsewhere:
        for pattern, fault, words in [
            ("oauth", answer(307, "", {"Location": elsewhere.url}), "307 with no bearer token"),
            ("oauth", answer(200, '{"access_token": "hidden\\r\\nx: y"}'), "no bearer token"),
            ("config", lambda sent, serve: issuer.valid.clear() or serve(sent), "(Bearer ****"),
            ("tables$|tables{", lambda sent, serve: refusal(403, "No"), "lets these credentials"),
        ]:
            polaris.fail("", pattern, fault, times=50)
            assert words in failure(lake)
            polaris.faults.clear()
        assert not elsewhere.requests
    lake.tier()
    assert lake.ids() == [1]


def test_glue_gets_signed_requests_and_a_location(connect, s3):
    s3.honours_conditions = False  # a catalog makes the commits, so none is needed
    with Glue(s3.credentials) as glue:
        lake = connect(glue, signed_for(glue))
        fill(lake)
        assert lake.status()["lake.location"] == "s3://lake/default.db/t"
        lake = connect(glue, signed_for(glue) + ",catalog.signing-region=us-west-2")
        assert "(Bad: ****************); check the AWS credentials" in failure(lake)


def test_s3_tables_gives_a_table_a_bucket_that_cannot_be_listed(connect, s3):
    s3.bucket = S3Tables.bucket
    s3.fail("GET", "list-type", lambda sent, serve: s3_error(405, "MethodNotAllowed"), times=100)
    with S3Tables(s3.credentials) as tables:
        lake = connect(tables, signed_for(tables), "s3://")
        fill(lake)
        assert lake.status()["lake.location"] == f"s3://{s3.bucket}"
        assert "unreferenced file removal" in lake.mount.sql("CALL sys.purge('t')", succeeds=False)
        s3.faults.clear()
        lake.control("CALL sys.purge('t')")
        assert lake.ids() == [0, 1, 3, 4, 5]

        lake.control("DROP TABLE t")
        lake.create(EVENTS, {"table.datalake.format": "paimon"})
        assert "holds only Iceberg tables" in failure(lake)
        assert "lake.location" not in lake.status()
    assert all(request.path.startswith(f"/{s3.bucket}/") for request in s3.requests)
