import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._sources.fetch.cache import Cache, cache_folder
from tests.support.cli import setonce


def key(name):
    return hashlib.sha256(str(name).encode()).hexdigest()


def is_kept(name):
    return Cache(Config()).text(key(name), lambda: "made again") != "made again"


def entries():
    return list(cache_folder().glob("*/*"))


def test_text_is_made_once_and_kept_private():
    cache_folder().mkdir(parents=True, mode=0o755)
    for text in "é\ud800\r\n", "another":
        assert Cache(Config()).text(key(1), lambda text=text: text) == "é\ud800\r\n"
    assert {path.stat().st_mode & 0o077 for path in [cache_folder(), *entries()]} == {0}


def test_no_cache_neither_reads_nor_writes():
    Cache(Config()).text(key(1), lambda: "old")
    for name in 1, 2:
        assert Cache(Config(no_cache=True)).text(key(name), lambda: "new") == "new"
    assert len(entries()) == 1


def test_a_damaged_entry_is_made_again():
    Cache(Config()).text(key(1), lambda: "whole")
    (entry,) = entries()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert not is_kept(1)


def test_a_folder_that_cannot_be_made_is_no_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert [is_kept(1), is_kept(1)] == [False, False]


def test_another_users_folder_is_not_used(monkeypatch):
    Cache(Config()).text(key(1), lambda: "planted")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert not is_kept(1)


def test_what_was_used_longest_ago_makes_room(monkeypatch):
    monkeypatch.setenv("SETONCE_CACHE_MIB", "1")
    cache = Cache(Config())
    for name in range(9):
        cache.text(key(name), lambda: "x" * 110_000)
        os.utime(cache_folder() / "renders" / key(name), (name, name))
    assert is_kept(0)
    cache.text(key(9), lambda: "x" * 110_000)
    assert sum(entry.stat().st_size for entry in entries()) <= 2**20
    assert [is_kept(name) for name in (0, 1, 8, 9)] == [True, False, True, True]
    monkeypatch.setenv("SETONCE_CACHE_MIB", "1G")
    with pytest.raises(InputError, match="whole number of MiB"):
        Cache(Config())


def test_parallel_runs_and_threads_get_whole_entries_while_others_are_removed(monkeypatch):
    monkeypatch.setenv("SETONCE_CACHE_MIB", "1")
    script = """if True:
        from concurrent.futures import ThreadPoolExecutor
        from setonce._config.config import Config
        from setonce._sources.fetch.cache import Cache
        cache = Cache(Config())
        def use(number):
            text = f"{number % 20:02}" * 50_000
            return cache.text(text[:64], lambda: text) == text
        assert all(ThreadPoolExecutor(4).map(use, range(200)))
    """
    runs = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]


def test_the_command_clears_the_cache_and_nothing_beside_it():
    Cache(Config()).text(key(1), lambda: "text")
    folder = Path(setonce("cache", "dir").stdout.strip())
    (folder.parent / "bin").touch()
    assert [setonce("cache", "clear").returncode for _ in range(2)] == [0, 0]
    assert [path.name for path in folder.parent.iterdir()] == ["bin"]
