"""Send many manifests to the real server at once, each of the three ways."""

import json

VERBS = {
    "client": ["apply"],
    "server": ["apply", "--server-side", "--force-conflicts"],
    "replace": ["replace"],
}


def send(kubectl, method, manifests, create=False):
    """The names of the objects that the server took, and what kubectl said of the others."""
    if not manifests:
        return set(), ""
    verb = ["create"] if create and method == "replace" else VERBS[method]
    # Not as a List, which kubectl validates itself and refuses whole.
    items = "\n".join(map(json.dumps, manifests))
    done = kubectl(*verb, "-f", "-", stdin=items)
    return {line.split()[0].rpartition("/")[2] for line in done.stdout.splitlines()}, done.stderr
