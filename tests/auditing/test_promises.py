import pytest

from setonce._analysis.promises import promises
from setonce._fields.schemas import Schema
from tests.auditing.scenarios import array, root, struct, text


def found(schema):
    return list(promises(Schema(schema)))


@pytest.mark.parametrize(
    "description",
    [
        "Immutable. The zone.",
        "The zone (immutable).",
        "Optional. Immutable. The zone.",
        "The zone.\nThis field is\nimmutable.",
        "This field is required and immutable.",
        "Once set, the value can't be changed.",
        "storageClass cannot be modified after creation.",
        "Cannot be updated.",
        "This can only be set at creation time.",
        "It is effectively immutable once the volume is bound.",
    ],
)
def test_a_promise(description):
    assert found(root(storageClass=text(description=description))) == [("spec", "storageClass")]


@pytest.mark.parametrize(
    "description",
    [
        "A digest deploys an immutable container image.",
        "These are immutable tags.",
        "This field is not immutable.",
        "Whether the bucket is immutable.",
        "It belongs to a default group that can't be modified.",
        "Most parameters cannot be changed later.",
        "This can only be set when creating or updating a load balancer.",
        "Cannot be updated. More info: https://kubernetes.io/docs/concepts/containers/images",
        "[Enforced by setonce. This field cannot be changed or removed once set.]",
    ],
)
def test_no_promise(description):
    assert found(root(storageClass=text(description=description))) == []


def test_embedded_core_types_are_left_out():
    said = text(description="Cannot be updated.")
    container = struct(image=text(), imagePullPolicy=said, terminationMessagePath=said)
    assert found(root(sidecars=array(container), metadata=struct(name=said))) == []


def test_a_switch_called_immutable_promises_nothing_of_itself():
    switch = {"type": "boolean", "description": "If true, this Secret cannot be updated."}
    assert found(root(immutable=switch)) == []


def test_the_kind_can_promise_for_its_spec():
    described = root(x=text()) | {"description": "All fields of the spec are immutable."}
    assert found(described) == [("spec",)]
