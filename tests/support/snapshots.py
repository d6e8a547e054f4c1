import os


def assert_snapshot(text, path):
    """Compare with a recorded file. UPDATE_SNAPSHOTS=1 records it again, for review in the diff."""
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8")
