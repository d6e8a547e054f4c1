"""What the cache holds and when it is trusted, with a scripted server and clock."""

import contextlib
import http.client
import io
import types

import pytest

from setonce._cluster.connection import ClusterError, _lines
from setonce._policy.loading import parse_policy
from setonce._policy.rules import KindName
from setonce._webhook import watching
from setonce._webhook.cache import fields_read
from setonce._webhook.watching import WatchedKind, only_fields


def engine(version, name="main"):
    return {"metadata": {"name": name, "resourceVersion": "1"}, "spec": {"version": version}}


class Script:
    """Plays the API server and the clock. Each watch is a generator function of its events."""

    def __init__(self, monkeypatch, *lists):
        self.now, self.reports, self._lists = 0, [], list(lists)
        monkeypatch.setattr(watching, "time", types.SimpleNamespace(monotonic=lambda: self.now))
        monkeypatch.setattr(watching, "_FIRST_PAUSE_SECONDS", 0)
        meta = {"apiVersion": "example.com/v1", "kind": "Engine"}
        self.kind = WatchedKind(self, meta, "engines", [("spec",)], self.reports.append)
        self.seen = []

    def request(self, method, path):
        return {"items": self._lists.pop(0), "metadata": {"resourceVersion": "1"}}

    @contextlib.contextmanager
    def watch(self, path):
        watch = self._watches.pop(0)
        if not self._watches:
            self.kind.stop()
        yield watch()

    def play(self, *watches):
        self._watches = list(watches)
        self.kind._run()
        return self.seen

    def look(self, at, name="main"):
        self.now = at
        found = self.kind.get("", name)
        self.seen.append(found and found["spec"]["version"])

    def quiet(self, *times, until):
        def watch():
            for at in times:
                self.look(at)
            self.now = until
            yield from ()

        return watch


def test_a_watch_that_ends_on_time_extends_the_trust(monkeypatch):
    script = Script(monkeypatch, [engine("a")])
    watches = script.quiet(1, until=3), script.quiet(3.1, 6.9, 7, until=7)
    assert script.play(*watches) == ["a", "a", "a", None]


def test_a_watch_that_ends_late_does_not(monkeypatch):
    script = Script(monkeypatch, [engine("a")])
    watches = script.quiet(until=4), script.quiet(4, until=7), script.quiet(7, until=10)
    assert script.play(*watches) == [None, "a"]


def test_a_watch_that_is_busy_until_its_end_does_not(monkeypatch):
    script = Script(monkeypatch, [engine("a")])

    def busy():
        script.now = 3.1
        yield "MODIFIED", engine("b")

    assert script.play(busy, script.quiet(3.5, 4, until=7)) == ["b", None]


@pytest.mark.parametrize(
    ("error", "report"),
    [
        (None, "the API server ended the watch early"),
        (ClusterError("too old resource version", 410), "too old resource version"),
        (KeyError("a secret value"), "internal error (KeyError)"),
    ],
)
def test_after_a_failure_everything_is_listed_again(monkeypatch, error, report):
    script = Script(monkeypatch, [engine("a"), engine("a", "gone")], [engine("b")])

    def failing():
        yield from ()
        if error:
            raise error

    assert script.play(failing, script.quiet(1, until=3)) == ["b"]
    assert script.kind.get("", "gone") is None
    assert script.reports == [report, ""]


def test_an_object_that_does_not_fit_is_left_out(monkeypatch):
    monkeypatch.setattr(watching, "MAX_BYTES", 1000)
    script = Script(monkeypatch, [engine("a", name) for name in ("main", "second", "third", "4")])

    def changes():
        script.look(1, "second")
        script.look(1, "4")
        yield "MODIFIED", engine("b" * 1000)
        script.look(1)
        yield "MODIFIED", engine("c", "4")
        script.look(1, "4")
        script.now = 3

    assert script.play(changes) == ["a", None, None, "c"]


@pytest.mark.parametrize(
    "when",
    [
        "related.spec.version == 'a'",
        "has(related.spec.empty) && !has(related.spec.missing)",
        "related.spec.items.exists(item, item.size == 2)",
        "related.spec.map.all(key, related.spec.map[key] == 'a')",
        "related.spec.items[0].size == 2",
        "size(related.spec) == 4",
        "'other' in related",
        "related.?spec.?version == optional.of('a')",
        "(related.spec).version == 'a'",
        "related.spec[object.key] == 'a'",
        "[related].exists(each, each.spec.version == 'a')",
    ],
)
def test_the_fields_that_are_kept_give_the_same_answer(when):
    unsupported = f'{{related: {{kind: Engine.a.io, name: spec.engine}}, when: "{when}"}}'
    policy = f"version: 1\nkinds:\n  Store.a.io:\n    spec.note: {{unsupported: {unsupported}}}\n"
    (rule,) = parse_policy(policy).rules
    spec = {"version": "a", "empty": {}, "items": [{"size": 2}], "map": {"key": "a"}}
    whole = {"spec": spec, "other": 1}
    kept = only_fields(whole, fields_read([rule], KindName("a.io", "Engine")))
    for related in whole, kept:
        assert rule.unsupported.when.holds({"object": {"key": "version"}, "related": related}, {})


def test_other_fields_are_dropped():
    assert only_fields(engine("a"), [("spec", "version")]) == {"spec": {"version": "a"}}


def test_a_stream_that_is_cut_off_is_not_taken_for_one_that_ended():
    def lines(body):
        data = io.BytesIO(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + body)
        response = http.client.HTTPResponse(types.SimpleNamespace(makefile=lambda _: data))
        response.begin()
        return list(_lines(response))

    chunks = b"3\r\na\nb\r\n2\r\nc\n\r\n"
    assert lines(chunks + b"0\r\n\r\n") == [b"a", b"bc"]
    with pytest.raises(http.client.IncompleteRead):
        lines(chunks)
