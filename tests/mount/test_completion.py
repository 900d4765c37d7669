"""Bash completion, called as readline calls it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = """. "$1"; COMP_LINE=$2 COMP_POINT=${#2}
$(complete -p bucketfs | grep -o '_bucketfs') bucketfs "${2##*[ =]}"; printf '%s\\n' "${COMPREPLY[@]}"
"""


def complete(mount, line):
    return mount.run("bash", "-c", SCRIPT, "-", ROOT / "tools/package/completion.sh", line).split()


@pytest.mark.parametrize(
    "line, offered",
    [
        ("bucketfs u", ["umount"]),
        ("bucketfs help ba", ["backup"]),
        ("bucketfs help o", ["options"]),
        ("bucketfs mount a b --fo", ["--foreground"]),
        ("bucketfs mount a b -o me", ["memory="]),
        ("bucketfs mount a b -o ro,al", ["ro,allow_other"]),
        ("bucketfs mount a b --options=memory=1G,w", ["1G,warehouse="]),
        ("bucketfs mount a b -o warehouse=", []),
        ("bucketfs sql mnt --format ", ["table", "csv", "jsonl"]),
        ("bucketfs sql mnt --format=j", ["jsonl"]),
        ("bucketfs load mnt/t ", []),  # which leaves it to bash to offer files
    ],
)
def test_a_word_is_completed(unmounted, line, offered):
    assert complete(unmounted, line) == offered


def test_mounts_and_table_options_are_completed(mount, orders):
    assert complete(mount, f"bucketfs umount {mount.scratch}/") == [str(mount.path)]
    assert complete(mount, "bucketfs load mnt/orders --set bucket.n") == ["bucket.num="]


def test_every_flag_in_the_code_is_offered(unmounted):
    commands = complete(unmounted, "bucketfs ")
    offered = {flag for name in commands for flag in complete(unmounted, f"bucketfs {name} -")}
    sources = set((ROOT / "tools/command").glob("*.c")) - {ROOT / "tools/command/mount_helper.c"}
    code = "".join(path.read_text() for path in sources)
    declared = re.findall(r'\{ \.name = "([a-z-]+)",[^}]*\.apply =', code)
    assert offered == {f"--{name}" for name in [*declared, "help"]}
