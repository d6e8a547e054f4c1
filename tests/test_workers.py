import os

import pytest

from setonce._system import workers

ITEMS = range(1001)


@pytest.fixture(autouse=True)
def three_workers(monkeypatch):
    monkeypatch.setattr(workers, "_workers", 3)


def test_results_come_from_every_worker_and_keep_their_order():
    results = workers.spread(lambda item: (item, os.getpid()), ITEMS, "testing")
    assert [item for item, _ in results] == list(ITEMS)
    assert len({process for _, process in results}) == 3


def test_a_workers_error_is_raised_here():
    with pytest.raises(ZeroDivisionError):
        workers.spread(lambda item: 1 / (item - 1), ITEMS, "testing")


def test_the_share_of_a_worker_that_dies_is_not_lost():
    parent = os.getpid()
    results = workers.spread(
        lambda n: n if os.getpid() == parent else os._exit(9), ITEMS, "testing"
    )
    assert results == list(ITEMS)


def test_a_long_run_shows_progress_and_clears_it(monkeypatch):
    shown = []
    monkeypatch.setattr(workers, "_show_progress", shown.append)
    monkeypatch.setattr(workers, "_QUIET_SECONDS", -1)
    workers.spread(str, ITEMS, "testing")
    assert (shown[0], shown[-1]) == ("testing 0%", "")
