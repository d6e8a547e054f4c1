"""APIService. It has no immutable fields."""

from setonce._apiserver.builtin.rules import Rules

KINDS = {"APIService": Rules(defaults={"ServiceReference": {"port": 443}})}
