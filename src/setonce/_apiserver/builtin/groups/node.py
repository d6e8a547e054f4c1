"""RuntimeClass."""

from setonce._apiserver.builtin.rules import Frozen, Rules

KINDS = {"RuntimeClass": Rules(frozen=[Frozen("handler")])}
