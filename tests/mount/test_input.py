"""Files as other programs make them, and the limits on input."""

import errno
import subprocess

import pytest
from harness import append, refused, rows, writer

CLEAN = 'id,name\n1,"Köln,\nNord"\n2,fig\n'
ROWS = [{"id": 1, "name": "Köln,\nNord"}, {"id": 2, "name": "fig"}]
OBJECTS = r"""jq -n '{id: 1, name: "Köln,\nNord"}, {name: "fig", id: 2}'"""
CREATE = "CREATE TABLE t (id BIGINT, name STRING)"
ENDLESS_ROW = "head -c 1G /dev/zero | tr '\\0' x"


@pytest.fixture
def table(mount):
    mount.sql(CREATE)
    return mount / "t"


@pytest.fixture
def capped(unmounted, command):
    """A mount with the table t, whose daemon dies if it takes much memory or processor time."""
    limits = ["--cpu=30"]
    if b"__asan_init" not in command.read_bytes():  # which reserves terabytes
        limits.append(f"--data={512 << 20}")
    unmounted.start(prefix=("prlimit", *limits))
    unmounted.sql(CREATE)
    return unmounted


def output_of(script):
    words = ["bash", "-c", script]
    return subprocess.run(words, input=CLEAN.encode(), capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    "script",
    [
        "gzip",
        "split -b 5 --filter=gzip",
        "zstd",
        "iconv -f UTF-8 -t UTF-16",
        "sed '1s/^/\ufeff/' | iconv -f UTF-8 -t UTF-16BE | gzip",
        OBJECTS,
        f"{OBJECTS} | jq -s .",
        f"{OBJECTS} | jq -sc . | zstd",
    ],
)
def test_each_form_gives_the_clean_rows_whole_or_a_byte_a_write(table, script):
    data = output_of(script)
    append(table / "_append", data)
    with writer(table / "_append") as file:
        for byte in data:
            file.write(bytes([byte]))
    assert rows(table / "_rows") == ROWS * 2


def test_a_spreadsheet_export_is_read_once_its_encoding_is_named(mount, table):
    data = 'Trees;;\r\n;;\r\nName;ID;\r\n"Köln,\nNord";1;\r\nfig;2;\r\n;;\r\n'.encode("cp1252")
    with refused(errno.EINVAL):
        append(table / "_append.csv", data)
    assert "input.encoding" in mount.errors("t")[-1]
    (table / "_options/input.encoding").write_text("windows-1252")
    append(table / "_append.csv", data)
    assert rows(table / "_rows") == ROWS[1:] + ROWS


def test_skip_rejects_the_rows_under_a_header_it_cannot_use(table):
    (table / "_options/input.on-error").write_text("skip")
    append(table / "_append", "nom,numéro\n7,8\nname,id\nfig,2\n")
    assert rows(table / "_rows") == ROWS[1:]
    assert [reject["line"] for reject in rows(table / "_rejects")] == [1, 2]


@pytest.mark.parametrize("on_error", ["fail", "skip"])
@pytest.mark.parametrize("packer", ["gzip", "zstd"])
def test_a_truncated_file_is_not_loaded(mount, table, packer, on_error):
    (table / "_options/input.on-error").write_text(on_error)
    source = mount.scratch / "cut"
    source.write_bytes(output_of(packer)[:-2])
    assert "truncated" in mount.run("bucketfs", "load", table, source, succeeds=False)
    assert rows(table / "_rows") == []


def test_a_text_table_detects_nothing(mount):
    mount.sh("mkdir notes")
    data = b"\x1f\x8b\n\xff\xfesep=;\r\n[\n\n"
    append(mount / "notes/_append", data)
    assert (mount / "notes/bucket-0").read_bytes() == data


@pytest.mark.parametrize(
    "script, limit",
    [
        (ENDLESS_ROW, "16 MiB"),
        (f"printf '1,\"'; {ENDLESS_ROW}", "16 MiB"),
        (f'printf \'[{{"name":"\'; {ENDLESS_ROW}', "16 MiB"),
        (f"{ENDLESS_ROW} | gzip -1", "16 MiB"),
        (f"{ENDLESS_ROW} | zstd -1", "16 MiB"),
        ("echo 1,x | zstd --long=30", "32 MiB"),
        ("seq -s, 100000", "4096"),
        ("printf '{\"name\":'; yes [ | head -n 1000000 | tr -d '\\n'; echo 1}", "128"),
    ],
    ids=["row", "quote", "array", "gzip", "zstd", "window", "columns", "nesting"],
)
def test_a_limit_is_refused_by_name_under_a_cap(capped, script, limit):
    capped.sh(f"{{ {script}; }} | cat >> t/_append", succeeds=False)
    assert limit in capped.errors("t")[0]
    append(capped / "t/_append", CLEAN)
    assert rows(capped / "t/_rows") == ROWS


def test_skip_does_not_search_a_compressed_row_without_end(capped):
    (capped / "t/_options/input.on-error").write_text("skip")
    capped.sh(f"{ENDLESS_ROW} | zstd -1 | cat >> t/_append", succeeds=False)
    assert "16 MiB" in capped.errors("t")[-1]
