version: 1
waivers:
  - kind: StatefulSet.apps
    name: db
    field: spec.volumeClaimTemplates
    reason: The staging cluster is rebuilt for this release.
