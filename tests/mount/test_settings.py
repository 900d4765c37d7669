"""_settings.json, and saving it and the options from sed and vim."""

import errno
import json
import os

import pytest
from harness import append, refused, status, writer

VIM = "vim.tiny -N -u NONE -i NONE -es"


def settings(table):
    return json.loads((table / "_settings.json").read_text())["settings"]


def test_every_option_is_shown_with_its_json_type(orders):
    document = json.loads((orders / "_settings.json").read_text())
    assert document["name"] == "orders"
    listed = [
        name.replace("bucket.append", "bucket-append") for name in os.listdir(orders / "_options")
    ]
    assert list(document["settings"]) == listed
    expected = {
        "bucket.num": 2,
        "bucket.key": ["id"],
        "format": "jsonl",
        "input.null-values": None,
        "input.rejects.max-size": "16M",
    }
    assert {name: document["settings"][name] for name in expected} == expected


def test_writing_back_what_was_read_changes_nothing(mount):
    mount.sql("CREATE TABLE t (`a,``b` INT, c INT) WITH ('bucket.key' = '`a,``b`,c')")
    assert settings(mount / "t")["bucket.key"] == ["a,`b", "c"]
    before = (mount / "t/_schema").read_text()
    mount.sh("cat t/_settings.json > $SCRATCH/s; cat $SCRATCH/s > t/_settings.json")
    assert (mount / "t/_schema").read_text() == before
    assert mount.errors() == []


def test_a_document_cut_at_any_byte_changes_the_keys_given_when_it_ends(orders):
    changes = {"bucket.num": 16, "input.null-values": 'ü},"\\', "format": None}
    text = json.dumps(
        {"name": "orders", "settings": changes}, indent=3, ensure_ascii=False
    ).encode()
    for cut in range(1, len(text)):
        append(orders / "_settings.json", '{"settings": {"shards": 2, "input.null-values": null}}')
        before = settings(orders)
        with writer(orders / "_settings.json") as file:
            file.write(text[:cut])
            assert settings(orders) == before
            file.write(text[cut:])
            assert settings(orders) == before | changes | {"format": "jsonl"}
            file.write(b"\n")


@pytest.mark.parametrize(
    "text, hint",
    [
        ('{"settings": {"bucket.num": 8, "format": "xml"}}', "xml"),
        ('{"settings": {"format": "csv", "bukcet.num": 8}}', "bucket.num"),
        ('{"settings": {"bucket.num": 8, "bucket.key": ["amount"]}}', "fixed"),
        ('{"settings": {"bucket.num": 8.5}}', "8.5"),
        ('{"settings": {"bucket.num": [8]}}', "array"),
        ('{"settings": {"bucket.num": 8, "bucket.num": 9}}', "duplicate"),
        ('{"settings": {"bucket.num": 8, "shards": 9}}', "twice"),
        ('{"settings": {"bucket.num": 8}}}', "column 32"),
        ('{"settings": {\n"bucket.num" 8,\n', "line 2"),
        ('{"name": "other", "settings": {"bucket.num": 8}}', "mv"),
        ('{"bucket.num": 8}', '{"settings"'),
        ("[]\n", '{"settings"'),
    ],
)
def test_a_bad_document_fails_its_write_and_changes_nothing(mount, orders, text, hint):
    before = settings(orders)
    with refused(errno.EINVAL):
        append(orders / "_settings.json", text)
    assert hint in mount.errors("orders")[-1]
    assert settings(orders) == before


def test_a_document_that_never_ends_is_reported_at_the_close(mount, orders):
    append(orders / "_settings.json", '{"settings": {"bucket.num": 8}')
    assert "_settings.json" in mount.errors("orders")[-1]
    assert settings(orders)["bucket.num"] == 2


@pytest.mark.parametrize("path", ["_options/bucket.num", "_settings.json"])
@pytest.mark.parametrize(
    "editor", ["sed -i '/precreate/!s/\\b2\\b/{}/'", VIM + " -c 'v/precreate/s/\\<2\\>/{}/e' -c wq"]
)
def test_an_editor_saves_a_good_value_and_fails_on_a_bad_one(mount, orders, editor, path):
    before = settings(orders)
    mount.sh(f"{editor.format('99999')} orders/{path}", succeeds=False)
    assert any("max.bucket.num" in line for line in mount.errors("orders"))
    assert settings(orders) == before
    errors = mount.errors()
    mount.sh(f"{editor.format('6')} orders/{path}")
    assert settings(orders) == before | {"bucket.num": 6}
    assert mount.errors() == errors


@pytest.mark.parametrize("path", ["_options/bucket.num", "_settings.json"])
def test_truncation_changes_nothing(mount, orders, path):
    mount.sh(f": > orders/{path}; truncate -s 0 orders/{path}")
    assert settings(orders)["bucket.num"] == 2


@pytest.mark.parametrize("target", ["_append", "_ctl", "rows.csv", "_options/bukcet.num"])
def test_a_temporary_file_becomes_nothing_else(mount, orders, target):
    folder = (orders / target).parent
    before = os.listdir(folder)
    temporary = folder / "sedAbc123"
    with temporary.open("x+") as file:
        file.write("a,1,1\n")
    assert temporary.read_text() == "a,1,1\n"
    with refused(errno.EPERM):
        temporary.rename(orders / target)
    assert os.listdir(folder) == before and status(orders)["rows"] == 0
    temporary.unlink()
    assert not temporary.exists()


@pytest.mark.parametrize("target", ["rows.csv", ".rows", "rows~", "_options/bukcet.num"])
@pytest.mark.parametrize("tool", ["cp", "mv", "rsync"])
def test_a_file_brought_to_the_wrong_place_is_refused(mount, orders, tool, target):
    (mount.scratch / "source").write_text("4\n")
    mount.sh(f"{tool} $SCRATCH/source orders/{target}", succeeds=False)
    assert (mount.scratch / "source").exists() and not (orders / target).exists()


def test_temporary_files_left_behind_are_bounded_and_stop_nobody(mount, orders):
    paths = [orders / f"_options/.left{n}" for n in range(40)]
    for path in paths:
        path.open("x+").close()
    assert [path.exists() for path in paths] == [False] * 8 + [True] * 32
    with refused(errno.EFBIG):
        os.truncate(paths[-1], 2 << 20)
    mount.sh("sed -i s/2/6/ orders/_options/bucket.num")
    assert settings(orders)["bucket.num"] == 6
