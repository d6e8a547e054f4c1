"""Spread a long loop over the machine's cores, and show its progress.

Workers are forked, so they start with everything that is already parsed and compiled. Only the
command turns this on, since a library must not fork the program that uses it.
"""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import IO, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_WORKERS = 8
_LEAST_SHARE = 100
_RUN_LENGTH = 10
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


def spread(
    work: Callable[[_Item], _Result],
    items: Sequence[_Item],
    doing: str,
    kind_of: Callable[[_Item], str] = lambda _: "",
    meanwhile: Callable[[], None] | None = None,
) -> list[_Result]:
    """Map `work` over the items, in parallel if there are many. Side effects may be lost.

    Items of one kind stay together, so that each worker loads the code for only some kinds.
    If there are workers, this process calls `meanwhile` before it joins them.
    """
    count = min(_workers, len(items) // _LEAST_SHARE)
    # A child would inherit the locks that other threads hold, and nothing would release them.
    if count < 2 or ((threading := sys.modules.get("threading")) and threading.active_count() > 1):
        return list(map(work, _watched(items, doing)))
    import mmap

    order = sorted(range(len(items)), key=lambda index: kind_of(items[index]))
    runs = [order[start : start + _RUN_LENGTH] for start in range(0, len(order), _RUN_LENGTH)]
    taken = mmap.mmap(-1, len(runs))  # shared with the workers

    def take_runs(route: Iterable[int]) -> dict[int, _Result]:
        results: dict[int, _Result] = {}
        with contextlib.suppress(Exception):  # the loop at the end raises it again
            for run in route:
                # If two workers take a run at the same moment, it is only done twice.
                if not taken[run]:
                    taken[run] = 1
                    results |= {index: work(items[index]) for index in runs[run]}
        return results

    own, *others = (_route(worker, count, len(runs)) for worker in range(count))
    with contextlib.ExitStack() as stack:
        pipes = [stack.enter_context(_forked(partial(take_runs, route))) for route in others]
        if meanwhile:
            meanwhile()
        done = take_runs(_watched(own, doing, lambda _: taken[:].count(1)))
        for pipe in pipes:
            done |= _received(pipe)
    # Repeat the work that failed, so that the error to be reported is always the first one.
    return [done[index] if index in done else work(item) for index, item in enumerate(items)]


def _route(worker: int, workers: int, runs: int) -> list[int]:
    """Return the order in which a worker tries the runs. Each two move towards each other."""
    start = (worker + worker % 2) * runs // workers
    forwards = [*range(start, runs), *range(start)]
    return forwards[::-1] if worker % 2 else forwards


@contextlib.contextmanager
def _forked(work: Callable[[], object]) -> Iterator[IO[bytes]]:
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
                pipe.write(pickle.dumps(work()))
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


def _received(pipe: IO[bytes]) -> dict[int, _Result]:
    import pickle

    try:
        results: dict[int, _Result] = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return {}
    return results


def _watched(
    items: Sequence[_Item], doing: str, done: Callable[[int], int] = int
) -> Iterator[_Item]:
    """Yield the items and show the progress. `done` maps a position to how many are finished."""
    show, shown = _show_progress, False
    due = time.monotonic() + _QUIET_SECONDS
    try:
        for index, item in enumerate(items):
            if show and time.monotonic() > due:
                show(f"{doing} {100 * done(index) // len(items)}%")
                due, shown = time.monotonic() + _PROGRESS_SECONDS, True
            yield item
    finally:
        if show and shown:
            show("")
