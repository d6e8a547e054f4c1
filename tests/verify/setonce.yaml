version: 1
name: verify
unlocks:
  migration: {annotation: example.com/migration, verb: migrate}
kinds:
  Stack.verify.example.com:
    spec.image: immutable
    spec.database: {mode: set-once, unlock: migration, recreate: never}
    spec.region: {mode: immutable, when: oldObject.spec.locked}
    spec.tier: {mode: immutable, action: warn}
    spec.replicas: {mode: grow-only, engine: admission-policy, compare: [zero-is-absent]}
    spec.size: grow-only
    spec.zones: append-only
    spec.pools: fixed-keys
    spec.volumes[*].class: set-once
    status.id: set-once
    spec.host:
      unsupported:
        related: {kind: Server.verify.example.com, name: spec.server}
        when: related.spec.engine.startsWith('POSTGRES')
