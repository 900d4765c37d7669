"""Options that another engine sets on a Paimon table that bucketfs feeds."""

import json

import pytest
from harness import status

LAKE = "'table.datalake.enabled' = 'true', 'bucket.num' = '2'"
KEYED = f"(id INT, v INT, PRIMARY KEY (id)) WITH ({LAKE})"
HASHED = f"(id INT, v INT) WITH ({LAKE}, 'bucket.key' = 'id')"
KEYLESS = f"(id INT, v INT) WITH ({LAKE})"


def newest_schema(mount):
    schemas = (mount.store / "lake/default.db/t/schema").glob("schema-*")
    return max((json.loads(path.read_text()) for path in schemas), key=lambda schema: schema["id"])


def give_options(mount, options):
    schema = newest_schema(mount)
    schema |= {"id": schema["id"] + 1, "options": options}
    (mount.store / f"lake/default.db/t/schema/schema-{schema['id']}").write_text(json.dumps(schema))


@pytest.mark.parametrize(
    "table, changes",
    [
        (
            KEYED,
            {
                "deletion-vectors.enabled": "TRUE",
                "merge-engine": "first-row",
                "sequence.field": "v",
                "ignore-delete": "true",
                "bucket-key": "v",
            },
        ),
        (HASHED, {"bucket-key": "id,v", "bucket": "-1", "bucket-function.type": "mod"}),
        (HASHED, {"bucket-key": ""}),
        (KEYLESS, {"bucket-key": "id", "bucket": "2"}),
    ],
)
def test_one_that_would_mislead_readers_stops_tiering_until_it_is_undone(mount, table, changes):
    mount.sql(f"CREATE TABLE t {table}; INSERT INTO t VALUES (0, 0); CALL sys.tier('t')")
    own = newest_schema(mount)["options"]
    mount.sql("INSERT INTO t VALUES (1, 1)")
    for option, value in changes.items():
        give_options(mount, own | {option: value})
        mount.sql(f"ALTER TABLE t ADD COLUMN `{option}` INT")
        assert f"{option} to '{value}'" in mount.sql("CALL sys.tier('t')", succeeds=False)
        assert newest_schema(mount)["options"][option] == value
    assert status(mount / "t")["lake.lag_rows"] == 1
    give_options(mount, own)
    mount.sql("CALL sys.tier('t')")
    assert status(mount / "t")["lake.lag_rows"] == 0


def test_harmless_ones_are_kept(mount):
    mount.sql(f"CREATE TABLE t {HASHED}; INSERT INTO t VALUES (0, 0); CALL sys.tier('t')")
    harmless = {"deletion-vectors.enabled": "true", "bucket-function.type": "DEFAULT", "a": "b"}
    give_options(mount, newest_schema(mount)["options"] | harmless)
    mount.sql("ALTER TABLE t ADD COLUMN w INT; INSERT INTO t VALUES (1, 1, 1); CALL sys.tier('t')")
    assert newest_schema(mount)["options"].items() >= harmless.items()
