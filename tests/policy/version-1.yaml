# Users have files like this one. It must open in every later release, so never edit it.
version: 1
name: stacks
engine: auto
unlocks:
  database-migration:
    annotation: example.com/database-migration
    opens: for-old-value
    verb: migrate-database
  maintenance:
    field: spec.maintenance
    opens: while-set
kinds:
  Stack.example.com:
    spec.database:
      mode: set-once
      unlock: database-migration
      recreate: never
      why: >
        Existing stacks
        live in this database.
    spec.volumes[*].class:
      mode: immutable
      action: warn
      compare: [case-insensitive]
    spec.host:
      mode: immutable
      when: oldObject.spec.locked
      engine: webhook
      unsupported:
        related: {kind: Server.example.com, name: spec.server}
        when: related.spec.version.startsWith('POSTGRES')
        why: PostgreSQL users have no host.
  ConfigMap:
    data["api.token"]: {mode: immutable, compare: [exact], sensitive: true, unlock: maintenance}

waivers:
  # The cluster is rebuilt every night.
  - kind: Stack.example.com
    name: preview
    namespace: staging
    field: spec.database
    reason: The cluster is new.
    expires: 2030-01-31
