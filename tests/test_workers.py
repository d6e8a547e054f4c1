import multiprocessing
import os
import re

import pytest

from setonce._system import workers

ITEMS = range(1001)


@pytest.fixture(autouse=True)
def three_workers(monkeypatch):
    monkeypatch.setattr(workers, "_workers", 3)
    # A thread that an earlier test has left running would turn the workers off.
    monkeypatch.setattr("threading.active_count", lambda: 1)


def once_all_have_started(work):
    """Workers take whatever is left, so a quick one could otherwise do it all."""
    barrier, started = multiprocessing.get_context("fork").Barrier(3), []

    def waiting(item):
        if not started:
            started.append(barrier.wait(60))
        return work(item)

    return waiting


@pytest.mark.parametrize("kind_of", [lambda _: "", lambda item: str(item % 7)])
def test_results_come_from_every_worker_and_keep_their_order(kind_of):
    work = once_all_have_started(lambda item: (item, os.getpid()))
    results = workers.spread(work, ITEMS, "testing", kind_of)
    assert [item for item, _ in results] == list(ITEMS)
    assert len({process for _, process in results}) == 3


def test_the_first_error_is_raised_whichever_worker_meets_it():
    work = once_all_have_started(lambda item: {}[item] if item in (7, 500, 1000) else item)
    with pytest.raises(KeyError, match=r"^7$"):
        workers.spread(work, ITEMS, "testing", lambda item: "b" if item < 500 else "a")


def test_the_share_of_a_worker_that_dies_is_not_lost():
    parent = os.getpid()
    work = once_all_have_started(lambda item: item if os.getpid() == parent else os._exit(9))
    assert workers.spread(work, ITEMS, "testing") == list(ITEMS)


@pytest.mark.parametrize("count", [1, 3])
def test_a_long_run_shows_progress_and_clears_it(monkeypatch, count):
    monkeypatch.setattr(workers, "_workers", count)
    shown = []
    monkeypatch.setattr(workers, "_show_progress", shown.append)
    monkeypatch.setattr(workers, "_QUIET_SECONDS", -1)
    workers.spread(str, ITEMS, "testing")
    assert re.fullmatch(r"testing (100|\d\d?)%", shown[0])
    assert shown[-1] == ""
