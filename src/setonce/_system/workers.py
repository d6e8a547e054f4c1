"""Spread a long loop over the machine's cores, and show its progress.

Workers are forked, so they start with everything that is already parsed and compiled. Only the
command turns this on, since a library must not fork the program that uses it.
"""

import contextlib
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import IO, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_WORKERS = 8
_LEAST_SHARE = 100
_RUN_LENGTH = 25
_QUIET_SECONDS = 1.0
_PROGRESS_SECONDS = 0.1

_workers = 1
_show_progress: Callable[[str], None] | None = None


def use_every_core(show_progress: Callable[[str], None] | None) -> None:
    """Turn on workers. `show_progress` gets a line of text now and then, and "" at the end."""
    global _workers, _show_progress
    _show_progress = show_progress
    if hasattr(os, "sched_getaffinity"):  # Linux, where a fork is safe
        _workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)


def spread(work: Callable[[_Item], _Result], items: Sequence[_Item], doing: str) -> list[_Result]:
    """Map `work` over the items, in parallel if there are many. Side effects may be lost."""
    count = max(min(_workers, len(items) // _LEAST_SHARE), 1)
    # A child would inherit the locks that other threads hold, and nothing would release them.
    if count > 1 and (threading := sys.modules.get("threading")) and threading.active_count() > 1:
        count = 1
    # Neighbours have the most in common, so they go to the same worker in runs.
    runs = [items[start : start + _RUN_LENGTH] for start in range(0, len(items), _RUN_LENGTH)]
    shares = [[*itertools.chain(*runs[first::count])] for first in range(count)]
    with contextlib.ExitStack() as stack:
        pipes = [stack.enter_context(_forked(work, share)) for share in shares[1:]]
        done = [list(map(work, _watched(shares[0], doing)))]
        for pipe, share in zip(pipes, shares[1:], strict=True):
            # If a worker failed, repeat its work here, where the error can be reported.
            done.append(_received(pipe) or list(map(work, share)))
    results = [iter(share) for share in done]
    return [next(results[index // _RUN_LENGTH % count]) for index in range(len(items))]


@contextlib.contextmanager
def _forked(work: Callable[[_Item], object], share: Sequence[_Item]) -> Iterator[IO[bytes]]:
    import pickle
    import signal

    reading, writing = os.pipe()
    worker = None
    with contextlib.suppress(OSError):  # no room for another process
        worker = os.fork()
    if worker == 0:
        try:
            os.close(reading)
            with os.fdopen(writing, "wb") as pipe:
                pipe.write(pickle.dumps(list(map(work, share))))
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as pipe:
            yield pipe
    finally:
        if worker:
            os.kill(worker, signal.SIGKILL)
            os.waitpid(worker, 0)


def _received(pipe: IO[bytes]) -> list[_Result] | None:
    import pickle

    try:
        results: list[_Result] = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return None
    return results


def _watched(items: Sequence[_Item], doing: str) -> Iterator[_Item]:
    show, shown = _show_progress, False
    due = time.monotonic() + _QUIET_SECONDS
    try:
        for index, item in enumerate(items):
            if show and time.monotonic() > due:
                show(f"{doing} {100 * index // len(items)}%")
                due, shown = time.monotonic() + _PROGRESS_SECONDS, True
            yield item
    finally:
        if show and shown:
            show("")
