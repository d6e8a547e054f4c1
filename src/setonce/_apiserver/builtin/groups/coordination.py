"""Lease. It has no immutable fields."""

from setonce._apiserver.builtin.rules import Gate, Rules

_ELECTION = Gate("CoordinatedLeaderElection")

KINDS = {"Lease": Rules(gates={"LeaseSpec": {"preferredHolder": _ELECTION, "strategy": _ELECTION}})}
