import pytest

from setonce._analysis.guards import guards_of, value_guards
from setonce._fields.paths import format_path
from setonce._fields.schemas import Schema
from tests.auditing.scenarios import array, root, struct, text


@pytest.mark.parametrize(
    ("rule", "guarded"),
    [
        ("self == oldSelf", ["spec"]),
        ("oldSelf.a == self.a && self.b.c == oldSelf.b.c", ["spec.a", "spec.b.c"]),
        ("self.?b.?c.orValue('') == oldSelf.?b.?c.orValue('')", ["spec.b.c"]),
        ("!has(self.a) || self.a == oldSelf.a", ["spec.a"]),
        ("self.b.c == 'open' || self.a == oldSelf.a", ["spec.a"]),
        ("oldSelf.a == '' || self.a == oldSelf.a || self.a == ''", ["spec.a"]),
        ("oldSelf.list.all(e, e in self.list)", ["spec.list"]),
        ("has(self.a) == has(oldSelf.a)", []),
        ("self.a == 'oldSelf'", []),
        ("self.a == oldSelf.a || self.a.startsWith('x')", []),
        ("self == oldSelf || has(self.a)", []),
        ("self.a == oldSelf.a ? true : size(self.a) < 9", []),
        ("self.a != oldSelf.a ? size(self.a) < 9 : true", []),
        ("size(self.a) < 9 || has(oldSelf.a) && self.a == oldSelf.a", []),
    ],
)
def test_what_a_rule_guards(rule, guarded):
    schema = Schema(root(rule, a=text(), b=struct(c=text()), list=array(text())))
    assert [format_path(guard.path) for guard in value_guards(schema)] == guarded


@pytest.mark.parametrize(
    ("rule", "basis", "refuses", "condition"),
    [
        ("self.a == oldSelf.a", "equality", "add fill grow remove shrink", ""),
        ("self.a >= oldSelf.a", "value", "add remove shrink", ""),
        ("!has(oldSelf.a) || has(self.a)", "presence", "remove", ""),
        ("self.a == oldSelf.a || size(self.a) < 9", "ratchet", "", "add fill grow remove shrink"),
    ],
)
def test_what_a_guard_refuses(rule, basis, refuses, condition):
    [guard] = guards_of(Schema(root(rule, a=text())))
    assert (guard.path, guard.basis) == (("spec", "a"), basis)
    assert (guard.refuses, guard.condition) == ({*refuses.split()}, {*condition.split()})
