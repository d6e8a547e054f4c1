import re
from collections import defaultdict

import pytest

from tests.remedies.sites import sites
from tests.remedies.stage import Stage, controlled_plane

# By test module: the tests that have run, and the steps that they have followed.
_RAN, _FOLLOWED = defaultdict(set), defaultdict(set)


@pytest.fixture(scope="module")
def controlled(program, request):
    """A plane of its own: controllers would upset the tests that share the other."""
    with controlled_plane(program, getattr(request.module, "CRDS", ())) as running:
        yield running


@pytest.fixture
def here(controlled, request, tmp_path):
    ran = _RAN[request.module]
    name = re.sub(r"[^a-z0-9]+", "-", f"t{len(ran)}{request.node.name[4:].lower()}")
    stage = Stage(name[:50].strip("-"), *controlled, tmp_path)
    yield stage
    ran.add(request.node.name)
    _FOLLOWED[request.module] |= stage.followed


@pytest.fixture
def not_followed(controlled, request):
    """Return the places in the source whose step no test of this module has followed."""
    ran = {name.partition("[")[0] for name in _RAN[request.module]} | {request.node.name}
    if any(name.startswith("test_") and name not in ran for name in vars(request.module)):
        pytest.skip("the other tests of this file must run first, in the same process")
    return sorted(site[:2] for site in sites() - _FOLLOWED[request.module])
