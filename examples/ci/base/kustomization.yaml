resources:
  - web.yaml
