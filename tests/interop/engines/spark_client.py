"""One local Spark session, in spark_server.py."""

import os
import pickle
import signal
import subprocess
from pathlib import Path


class QueryFailed(Exception):
    pass


class Spark:
    def __init__(self, prefix, environment, scratch):
        words = [prefix / "bin/python", "-B", Path(__file__).with_name("spark_server.py")]
        self.log = scratch / "log"
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen(
                words,
                env=environment | {"SPARK_LOCAL_DIRS": str(scratch)},
                cwd=scratch,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )

    def query(self, statement, path, format, schema=None, **options):
        """The files at the path, or paths, are the table t. Returns a dictionary a row."""
        paths = [str(each) for each in path] if isinstance(path, list) else str(path)
        pickle.dump((statement, paths, format, schema, options), self.process.stdin)
        self.process.stdin.flush()
        assert self.process.stdout.peek(1), self.log.read_text()[-4000:]
        error, rows = pickle.load(self.process.stdout)
        if error:
            raise QueryFailed(error)
        return rows

    def stop(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
