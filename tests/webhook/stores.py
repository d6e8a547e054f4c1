"""The CRDs and the policy that the webhook's tests share."""

from tests.support.crds import crd_of, fields

GROUP = "webhook.example.com"
HOME, USERS = "webhook-home", "webhook-users"
TEXT = {"type": "string"}
TEXTS = {"type": "object", "additionalProperties": TEXT}
LOGIN = fields(user=TEXT, password=TEXT | {"format": "password"})

SPEC = fields(
    **dict.fromkeys(["bucket", "database", "engine", "host", "note", "region", "tier"], TEXT),
    owner=TEXT,
    login=LOGIN,
    oldLogin=LOGIN,
    limits=TEXTS,
    replicas={"type": "integer"},
    extra={"x-kubernetes-preserve-unknown-fields": True, "nullable": True},
)


def store_crd(group, spec=SPEC):
    crd = crd_of(fields(spec=spec, status=fields(id=TEXT, phase=TEXT)), kind="Store", group=group)
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    crd["spec"]["versions"][0]["subresources"] = {"status": {}, "scale": scale}
    return crd


def crds_in(group):
    return [store_crd(group), crd_of(fields(spec=fields(version=TEXT)), kind="Engine", group=group)]


def policy_for(group):
    return f"""\
version: 1
engine: webhook
unlocks:
  migration: {{annotation: example.com/migrate}}
  relogin: {{field: spec.oldLogin}}
  transfer: {{annotation: example.com/transfer, opens: while-set, verb: transfer}}
kinds:
  Store.{group}:
    spec.bucket: {{mode: set-once, why: The data lives there.}}
    spec.region: immutable
    spec.database: {{mode: set-once, recreate: never, unlock: migration}}
    spec.owner: {{mode: immutable, unlock: transfer}}
    spec.tier: {{mode: immutable, action: warn}}
    spec.login: {{mode: immutable, unlock: relogin}}
    spec.limits: {{mode: immutable, compare: [quantity]}}
    spec.replicas: {{mode: grow-only, unlock: migration}}
    status.phase: {{mode: set-once, unlock: transfer}}
    spec.extra.a-b: immutable
    status.id: set-once
    spec.host:
      mode: immutable
      unsupported:
        related: {{kind: Engine.{group}, name: spec.engine}}
        when: related.spec.version.startsWith('POSTGRES')
        why: PostgreSQL users have no host.
"""


CRDS = crds_in(GROUP)
POLICY = (
    policy_for(GROUP)
    + """\
  Secret:
    data["frozen-by-webhook"]: set-once
  Deployment.apps:
    spec.replicas:
      mode: grow-only
      when: "'frozen-by-webhook' in object.metadata.labels"
"""
)
