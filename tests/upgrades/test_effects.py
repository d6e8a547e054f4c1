"""Each small upgrade gets its effect, and a real server agrees with every witness and patch."""

import json

import pytest

from setonce._auditing.job import replayed
from setonce._kube.versions import kube_version
from setonce._sources.files import Reader
from tests.upgrades.cases import CASES, TEXT, audited, crd, crds_for, gravest, struct

EFFECTS = {"wedged": "wedge", "field-lost": "prunes", "tightened": "tightens", "none": None}


@pytest.mark.parametrize("name", CASES)
def test_the_effect(name):
    case, report = CASES[name], audited(*crds_for(name))
    effect, fields = gravest(report)
    assert effect == case.effect
    assert case.field in fields
    assert [unchecked.finding.message for unchecked in report.unchecked] == []
    assert all(f.upgrade.harm.change for f in report.faults if f.upgrade.harm)
    assert gravest(audited(*crds_for(name), minor=30))[0] == (case.before_1_33 or case.effect)


def test_every_finding_replays(client):
    minor = kube_version(client.request("GET", "/version").body["gitVersion"]).modelled
    faults = [fault for name in CASES for fault in audited(*crds_for(name), minor).faults]
    confirmed = replayed(faults, client, lambda work, _: work)
    assert [(f.definition.name, f.disagreement) for f in confirmed if not f.replayed] == []


def test_a_change_that_is_not_settled_is_listed():
    old, new = (crd(struct(a=TEXT | {"pattern": p})) for p in ("^[a-z]+$", "^[a-z0-9]+$"))
    report = audited(old, new)
    assert (report.faults, [u.finding.field for u in report.unchecked]) == ([], ["spec.a"])


def test_a_lesser_effect_gets_a_witness_of_its_own():
    report = audited(*crds_for("removed-beside-a-wedge"))
    effects = {f.finding.code: f.upgrade.harm.fate.effect for f in report.faults}
    assert effects == {"upgrade-wedge": "wedge", "upgrade-prunes": "prunes"}


def test_the_versions_of_kubernetes_that_wedge():
    [rule], [root] = (audited(*crds_for(name)).faults for name in ("rule-on-field", "root-rule"))
    assert rule.upgrade.wedged_on == [30, 31, 32]
    assert root.upgrade.wedged_on[:5] == [30, 31, 32, 33, 34]


def test_a_patch_removes_no_more_than_it_must():
    [root], [name] = (audited(*crds_for(n)).faults for n in ("root-rule", "root-rule-on-prefix"))
    assert (root.upgrade.patch.body, root.upgrade.patch.removes) == ({"spec": {"a": 1}}, [])
    assert name.upgrade.patch is None


def test_the_recorded_upgrades(reference):
    folders = [path.parent for path in reference.glob("cases/*upgrades/*/expected.json")]
    assert folders
    for folder in folders:
        expected = json.loads((folder / "expected.json").read_text())
        old, new = (
            Reader().read(folder / f).manifests[0].content for f in ("old.yaml", "new.yaml")
        )
        effect, fields = gravest(audited(old, new))
        assert effect == EFFECTS.get(expected["effect"], "refused"), folder
        assert expected["field"] in fields, folder
        on_1_30 = expected.get("effect_on_1_30", expected["effect"])
        assert gravest(audited(old, new, 30))[0] == EFFECTS.get(on_1_30, "refused"), folder
