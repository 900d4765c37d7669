"""A table remembers the database that it was created in."""

import pytest
from harness import status


@pytest.fixture
def table(mount):
    mount.sql(
        """CREATE TABLE main.prod.x (a INT) WITH ('deletion-vectors.enabled' = 'true');
           INSERT INTO x VALUES (1); CREATE TABLE plain (a INT) WITH ('deletion-vectors.enabled' = 'true')"""
    )
    return mount / "x"


def test_a_statement_that_gives_another_database_is_refused(mount, table):
    mount.remount()
    for statement in [
        "DROP TABLE dev.x",
        "DROP TABLE IF EXISTS other.prod.x",
        "CREATE TABLE IF NOT EXISTS dev.x (a INT)",
        "ALTER TABLE x RENAME TO dev.y",
        "INSERT INTO dev.x VALUES (2)",
        "DELETE FROM rod.x;",
        "SELECT * FROM plain JOIN dev.x ON plain.a = x.a",
        "MERGE INTO plain USING dev.x ON plain.a = x.a WHEN MATCHED THEN DELETE;",
        "CALL sys.purge('dev', 'x')",
        "CALL sys.purge('dev.x')",
    ]:
        assert "main.prod" in mount.sql(statement, succeeds=False), statement
    assert status(table)["rows"] == 1


def test_its_own_database_or_none_will_do(mount, table):
    mount.sql(
        """INSERT INTO PROD.x VALUES (2); INSERT INTO main.prod.x VALUES (3);
           CALL sys.flush('prod', 'x'); CALL sys.flush('any', 'plain'); DROP TABLE any.plain"""
    )
    assert status(table)["rows"] == 3
    schema = (table / "_schema").read_text()
    mount.sql(f"DROP TABLE x; {schema}")
    assert (table / "_options/database").read_text() == "main.prod\n"
