# A later release of the operator can register a new size, so spec.resources is free again.
version: 1
kinds:
  LoadZone.load.example.com:
    spec.region: immutable
