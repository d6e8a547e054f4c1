"""StorageVersionMigration."""

from setonce._apiserver.builtin.rules import Frozen, Rules

KINDS = {"StorageVersionMigration": Rules(frozen=[Frozen("spec.resource")])}
