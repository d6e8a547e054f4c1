import pytest

from tests.support.enforcing import compiled, install, minor_of


@pytest.fixture
def enforced(client):
    """Puts a policy in force until the test ends. `kinds` and the rest are those of the file."""
    installed = []

    def put(kinds, crds=(), **rest):
        plan = compiled({"version": 1, "kinds": kinds, **rest}, crds, minor_of(client))
        installed.extend(plan.admission)
        install(client, [*plan.crds, *plan.admission])
        return plan

    yield put
    for obj in installed:
        client.delete(obj)
