apiVersion: load.example.com/v1
kind: LoadZone
metadata:
  name: checkout
spec:
  image: example.com/generator:1.0
  region: eu-west
  resources:
    limits:
      cpu: 1
      memory: 1Gi
