"""All files change or none, and each keeps what it had besides its content."""

import errno
import os
import signal
from pathlib import Path

import pytest

from setonce import InputError
from setonce._system.saving import write_all


@pytest.fixture
def files(tmp_path):
    for name in "abc":
        (tmp_path / name).write_text("old")
    return {tmp_path / "a": None, tmp_path / "new": b"new"} | {tmp_path / n: b"new" for n in "bc"}


def state(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def at_rename(monkeypatch, number, act):
    real, renames = Path.replace, []

    def replace(source, target):
        renames.append(target)
        if len(renames) == number:
            act()
        return real(source, target)

    monkeypatch.setattr(Path, "replace", replace)


def failing(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_an_interrupt_waits_for_the_last_file(files, tmp_path, monkeypatch, number):
    at_rename(monkeypatch, number, lambda: signal.raise_signal(signal.SIGINT))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            write_all(files)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert state(tmp_path) == dict.fromkeys(["b", "c", "new"], "new")


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_a_failed_rename_puts_the_others_back(files, tmp_path, monkeypatch, number):
    at_rename(monkeypatch, number, failing(errno.EIO))
    with pytest.raises(InputError, match="Input/output error"):
        write_all(files)
    assert state(tmp_path) == dict.fromkeys("abc", "old")


def test_a_mounted_file_is_overwritten(files, tmp_path, monkeypatch):
    at_rename(monkeypatch, 4, failing(errno.EBUSY))
    write_all(files)
    assert state(tmp_path) == dict.fromkeys(["b", "c", "new"], "new")


def test_a_read_only_file_system_is_named(files, monkeypatch):
    monkeypatch.setattr(Path, "open", failing(errno.EROFS))
    with pytest.raises(InputError, match="Read-only file system"):
        write_all(files)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("may_give_away", [True, False])
def test_the_owner_is_kept(files, tmp_path, monkeypatch, may_give_away):
    file = tmp_path / "b"
    os.chown(file, 1234, 4321)
    if not may_give_away:
        monkeypatch.setattr(os, "chown", failing(errno.EPERM))
    write_all(files)
    assert (file.stat().st_uid, file.stat().st_gid) == (1234, 4321)
    assert state(tmp_path) == dict.fromkeys(["b", "c", "new"], "new")
