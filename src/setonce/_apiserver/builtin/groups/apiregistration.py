"""APIService. Nothing in it is frozen."""

from setonce._apiserver.builtin.rules import Rules

KINDS = {"APIService": Rules(defaults={"ServiceReference": {"port": 443}})}
