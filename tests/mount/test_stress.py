"""Everything at once in little memory, with the daemon killed in between.

Several owners share each table. Each changes only its own rows, and so knows what they must be
whatever the others do. BFS_STRESS_SECONDS, BFS_STRESS_ROUNDS and BFS_SEED lengthen or vary a run.
"""

import errno
import itertools
import json
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import append, rows, status

SECONDS = float(os.environ.get("BFS_STRESS_SECONDS", 2))
ROUNDS = int(os.environ.get("BFS_STRESS_ROUNDS", 3))
SEED = int(os.environ.get("BFS_SEED", 1))

COLUMNS = "part INT, owner INT, id BIGINT, amount BIGINT, note STRING"
KEY = ", PRIMARY KEY (part, owner, id)"
SHORT_HISTORY = "'snapshot.num-retained.min' = '30', 'snapshot.time-retained' = '0'"
TABLES = {
    "plain": ("", "'bucket.num' = '2', 'bucket.key' = 'id', 'deletion-vectors.enabled' = 'true'"),
    "clustered": (
        "",
        "'deletion-vectors.enabled' = 'true', 'clustering.columns' = 'amount,id',"
        " 'clustering.incremental' = 'true'",
    ),
    "keyed": (KEY, "'bucket.num' = '2'"),
}


def run(mount, statement):
    with open(mount / "_ctl", "wb", buffering=0) as control:
        control.write(f"{statement};".encode())


def attempt(action, *excuses):
    """Returns None if it fails with one of these errnos."""
    try:
        return action()
    except OSError as failure:
        if failure.errno not in excuses:
            raise


def note_of(number):
    return f"{number:x}." * 20


class Owner:
    """`amounts` is what was acknowledged, by id. `hoped` is that after the change under way."""

    def __init__(self, mount, name, number):
        self.mount, self.name, self.number = mount, name, number
        self.table = mount / name
        self.random = random.Random(f"{SEED} {name} {number}")
        self.counter = itertools.count()
        self.amounts = self.hoped = {}
        self.past = None

    def read(self, folder):
        found = rows(folder / f"_where/owner = {self.number}")
        amounts = {row["id"]: row["amount"] for row in found}
        assert len(amounts) == len(found), f"{folder} repeats a row"
        assert all(row["note"] == note_of(row["id"]) for row in found), f"{folder} altered a row"
        return amounts

    def check(self):
        found = self.read(self.table)
        is_right = found in (self.amounts, self.hoped)
        assert is_right, f"{self.name}: {sorted(found.items() ^ self.amounts.items())[:9]}"
        self.amounts = self.hoped = found

    def check_past(self):
        if self.past is not None:
            seq, amounts = self.past
            found = attempt(lambda: self.read(self.table / f"_snapshots/{seq}"), errno.ENOENT)
            is_right = found in (None, amounts)
            assert is_right, f"{self.name}@{seq}: {sorted(found.items() ^ amounts.items())[:9]}"
        self.past = status(self.table)["seq"], self.amounts

    def new_rows(self, most):
        """Under a key, some are there already, and those leave their note out."""
        count = self.random.randint(1, most)
        if self.name == "keyed":
            ids = self.random.sample(range(4000), count)
        else:
            ids = [next(self.counter) for _ in range(count)]
        amounts = {number: self.random.randrange(1000) for number in ids}
        self.hoped = self.amounts | amounts
        lines = []
        for number, amount in amounts.items():
            row = {"part": number % 3, "owner": self.number, "id": number, "amount": amount}
            if number not in self.amounts:
                row["note"] = note_of(number)
            lines.append(json.dumps(row) + "\n")
        return "".join(lines)

    def write(self):
        append(self.table / "_append", self.new_rows(self.random.choice([3, 300])))

    def load(self):
        name = f"{self.number}-{next(self.counter)}"
        upload = self.table / f"_load/.{name}"
        upload.write_text(self.new_rows(2000))
        upload.rename(self.table / f"_load/{name}")

    def update(self):
        least = self.random.randrange(1000)
        self.hoped = {key: amount + (amount >= least) for key, amount in self.amounts.items()}
        where = f"owner = {self.number} AND amount >= {least}"
        run(self.mount, f"UPDATE {self.name} SET amount = amount + 1 WHERE {where}")

    def delete(self):
        least = self.random.randrange(1000)
        self.hoped = {key: amount for key, amount in self.amounts.items() if amount < least}
        run(
            self.mount, f"DELETE FROM {self.name} WHERE owner = {self.number} AND amount >= {least}"
        )

    def step(self):
        others = [self.load, self.update, self.delete, self.check, self.check_past]
        self.random.choice([self.write] * 8 + others)()
        self.amounts = self.hoped


class Keeper:
    """Does what must change no owner's rows."""

    def __init__(self, mount, number):
        self.mount, self.number = mount, number
        self.random = random.Random(f"{SEED} keeper {number}")
        self.counter = itertools.count()

    def change_columns(self, name):
        column = f"extra_{self.number}_{next(self.counter)}"
        for change in "ADD {} INT", "MODIFY {} BIGINT", "RENAME {0} TO {0}_", "DROP {}_":
            run(self.mount, f"ALTER TABLE {name} {change.format(column)}")

    def rescale(self, name):
        run(self.mount, f"ALTER TABLE {name} SET ('bucket.num' = '{self.random.randint(1, 4)}')")

    def drop_partition(self, name):
        part = 10 + self.number
        run(self.mount, f"INSERT INTO {name} (part, owner, id) VALUES ({part}, -1, 1)")
        run(self.mount, f"ALTER TABLE {name} DROP PARTITION (part = {part})")

    def call(self, name):
        procedure = self.random.choice(["flush", "flush", "compact", "compact", "purge"])
        run(self.mount, f"CALL sys.{procedure}('{name}')")

    def follow(self, name):
        start = self.random.choice(["_follow", "_changelog"]) + "/earliest"
        follower = os.open(self.mount / name / start, os.O_RDONLY | os.O_NONBLOCK)
        try:
            for _ in range(8):
                attempt(lambda: os.read(follower, 1 << 16), errno.EAGAIN)
        finally:
            os.close(follower)

    def step(self):
        chores = [self.change_columns, self.rescale, self.drop_partition, self.follow]
        self.random.choice(chores + [self.call] * 3)(self.random.choice(list(TABLES)))
        time.sleep(0.02)


def work(actor, killing):
    """Returns how many steps it took before the daemon's death."""
    for steps in itertools.count():
        try:
            actor.step()
        except OSError as failure:
            if killing.is_set() and failure.errno in (errno.ENOTCONN, errno.ECONNABORTED):
                return steps
            failure.add_note("\n".join(attempt(actor.mount.errors, errno.ENOTCONN) or []))
            raise


def test_acknowledged_rows_survive_everything_at_once(unmounted):
    mount = unmounted
    mount.start("memory=8M")
    for name, (key, options) in TABLES.items():
        mount.sql(
            f"CREATE TABLE {name} ({COLUMNS}{key}) PARTITIONED BY (part)"
            f" WITH ({options}, {SHORT_HISTORY})"
        )
    owners = [Owner(mount, name, number) for name in TABLES for number in range(2)]
    actors = owners + [Keeper(mount, number) for number in range(2)]
    steps = 0
    for _ in range(ROUNDS):
        killing = threading.Event()
        with ThreadPoolExecutor(len(actors)) as pool:
            working = [pool.submit(work, actor, killing) for actor in actors]
            time.sleep(SECONDS)
            killing.set()
            mount.kill()
        steps += sum(worker.result() for worker in working)
        mount.start("memory=8M")
        for owner in owners:
            owner.check()
            owner.check_past()
    print(steps, "steps")
    assert steps > len(actors)
    mount.remount()
    for owner in owners:
        owner.check()
