"""Whole processes, timed side by side."""

import os
import statistics
import subprocess
import tempfile
import time
from typing import NamedTuple

# An installed package has its bytecode cached.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    """Of the largest process."""


def run(command, statuses=(0,)):
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log, env=ENVIRONMENT)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            log.seek(0)
            raise RuntimeError(f"{command} ended with status {process.returncode}:\n{log.read()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def side_by_side(commands, rounds, statuses=(0,)):
    """The median cost of each command. They take turns, so that noise falls on all alike."""
    costs = [[run(command, statuses) for command in commands] for _ in range(rounds)]
    return [
        Cost(*map(statistics.median, zip(*of_one, strict=True)))
        for of_one in zip(*costs, strict=True)
    ]
