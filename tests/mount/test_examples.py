"""Runs the examples of README.md and docs/: each page on a store of its own, from top to bottom."""

import contextlib
import os
import pty
import shlex
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from examples import OUTSIDE, agrees, read_examples
from harness import COMMAND_TIMEOUT_S, wait_until

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    str(path.relative_to(ROOT)): read_examples(path.name, path.read_text())
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
END = "\x1e"  # around each command's exit status

# For `given` and `runs until`.
HELPERS = """
sql() { bucketfs sql mnt "$1"; }
orders() {
    sql "CREATE TABLE orders (dt STRING, ${1:-id} BIGINT, amount INT) PARTITIONED BY (dt)
             WITH ('bucket.num' = '2', 'bucket.key' = '${1:-id}');
         INSERT INTO orders VALUES ('2026-01-01', 1001, 50), ('2026-01-01', 1002, 75)"
}
"""


def helper(mount, script):
    child = mount.spawn("bash", "-euc", HELPERS + script, stdin=subprocess.DEVNULL)
    return child.wait(COMMAND_TIMEOUT_S) == 0


def shell_commands(example):
    if example.language != "sql":
        return example.commands()
    if example.marks.get("runs in", "bucketfs") == "bucketfs":
        return [(f"bucketfs sql mnt -- {shlex.quote(example.text)}\n", None)]
    assert example.marks["runs in"] == "duckdb", f"{example.place}: only duckdb can be named"
    if not os.environ.get("BUCKETFS_READERS"):
        pytest.skip("BUCKETFS_READERS does not name a folder with duckdb")
    duckdb = Path(os.environ["BUCKETFS_READERS"]) / "duckdb"
    return [(shlex.join([str(duckdb), "-bail", "-c", example.text]) + "\n", None)]


def script_of(commands):
    lines = (f'{command}printf "{END}%s{END}" "$?"\n' for command, _ in commands)
    return "set -o pipefail\n" + "".join(lines)


def on_terminal(mount, script):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, 100))
    child = mount.spawn("bash", "-c", script, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs)
    os.close(theirs)
    printed = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as screen:
        while chunk := screen.read(4096):
            printed += chunk
    child.wait(COMMAND_TIMEOUT_S)
    return printed.decode().replace("\r\n", "\n")


def check_outcomes(example, commands, output):
    """Only a transcript, which shows the complaint, may have a command that fails. SIGPIPE is no
    failure, since `head` leaves early."""
    parts = output.split(END)
    for (command, transcript), printed, code in zip(commands, parts[::2], parts[1::2]):
        where = f"{example.place}: {command.strip()}\nexited {code} and printed:\n{printed}"
        assert int(code) in (0, 128 + signal.SIGPIPE) or transcript, where
        assert transcript is None or agrees(transcript, printed), where
    return len(parts) // 2


def run_until(mount, example, commands):
    def is_satisfied():
        assert child.poll() is None, f"{example.place} ended: {output.read_text()}"
        return helper(mount, example.marks["runs until"])

    output = mount.scratch / "output"
    with open(output, "wb") as file:
        script = script_of(commands)
        child = mount.spawn("bash", "-c", script, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    wait_until(is_satisfied, example.place)
    printed = output.read_text()
    os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    check_outcomes(example, commands, printed)


def follow_daemon(mount):
    """An example may have mounted or unmounted the store."""
    if mount.pid is not None and not mount.is_mounted():
        assert mount.wait() == 0
    elif mount.pid is None and mount.is_mounted():
        mount.pid = int((mount.store / "daemon.pid").read_text())


def run_example(mount, example):
    outside = OUTSIDE.search(example.text)
    assert not outside, f"{example.place}: `{outside[0]}` leaves the test's folder; mark `not run`"
    mounts_itself = "bucketfs mount store mnt" in example.text
    if mounts_itself and mount.pid is not None:
        mount.stop()
    elif not mounts_itself and mount.pid is None:
        mount.start()
    if "given" in example.marks:
        assert helper(mount, example.marks["given"]), f"{example.place}: its `given` failed"

    commands = shell_commands(example)
    earlier_errors = [] if mounts_itself else mount.errors()
    try:
        if "runs until" in example.marks:
            run_until(mount, example, commands)
        else:
            ended = check_outcomes(example, commands, on_terminal(mount, script_of(commands)))
            assert ended == len(commands), f"{example.place} stopped early"
    finally:
        follow_daemon(mount)
    if mount.pid is not None and example.language != "console":
        assert mount.errors() == earlier_errors, f"{example.place} left errors"


def run_page(mount, examples):
    mount.environment |= {"TERM": "dumb", "QUOTING_STYLE": "literal", "HOME": str(mount.scratch)}
    try:
        for example in examples:
            if "not run" not in example.marks:
                run_example(mount, example)
    finally:
        for folder in mount.scratch.iterdir():
            if folder != mount.path and os.path.ismount(folder):
                mount.run("bucketfs", "umount", folder)


@pytest.mark.parametrize(
    "page", [name for name, found in PAGES.items() if any("not run" not in e.marks for e in found)]
)
def test_the_examples_run_as_written(unmounted, page):
    run_page(unmounted, PAGES[page])


@pytest.mark.parametrize(
    "page, complaint",
    [
        ("```sh\nfalse && true\ntrue\n```", "exited 1"),
        ("```sh\nprintf nonsense > mnt/_ctl\nls mnt\n```", "left errors"),
        ("```sh\nexit\n```", "stopped early"),
        ("```sh\necho https://example.invalid\n```", "leaves the test's folder"),
        ("- In a list:\n  ```sql\n  SELECT * FROM missing;\n  ```", "exited 1"),
        ("```console\n$ seq 2\n1\n```", "printed:"),
        ("```console\n$ echo a\n$ echo a\na\n```", "printed:"),
        ("<!-- not rnu: typo -->\n```sh\ntrue\n```", "unknown or empty"),
    ],
)
def test_a_wrong_example_is_caught(unmounted, page, complaint):
    with pytest.raises(AssertionError, match=complaint):
        run_page(unmounted, read_examples("page", page))
