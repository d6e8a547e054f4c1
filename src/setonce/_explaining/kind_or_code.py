"""Decide whether an argument of `explain` names a kind or a finding code."""

import re

from setonce._errors import InputError
from setonce._explaining.codes import code_texts
from setonce._explaining.run import Explainer
from setonce._fields.spelling import did_you_mean

_LIST_THEM = "; setonce explain --code lists the codes"
_NEAR = 0.75


class KindOrCodeExplainer(Explainer):
    def is_code(self, text: str) -> bool:
        """Tell whether the text means a code. A known kind of the same name takes precedence.

        Raises InputError if the text is more likely a misspelt code than a misspelt kind.
        """
        if re.search(r"[.\[]", text) or any(kind.answers_to(text) for kind in self._known):
            return False
        if text in code_texts():
            return True
        kinds = [name for kind in self._known for name in (kind.name.kind, *kind.aliases)]
        hint = did_you_mean(text, [*kinds, *code_texts()], _NEAR)
        if hint != did_you_mean(text, code_texts(), _NEAR):
            return False
        unknown = f"unknown kind or finding code {text}"
        if re.search(r"\w[-_ ]\w", text):
            raise InputError(unknown + (hint or _LIST_THEM))
        # A single word may well be a kind whose CRD was not given.
        if hint and text.islower():
            raise InputError(f"{unknown}{hint} For a kind, pass its CRD with --crds")
        return False


def require_code(text: str) -> None:
    if text not in code_texts():
        hint = did_you_mean(text, code_texts(), _NEAR) or _LIST_THEM
        raise InputError(f"unknown finding code {text or repr(text)}{hint}")
