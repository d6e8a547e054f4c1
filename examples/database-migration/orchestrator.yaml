apiVersion: stacks.example.com/v1
kind: Orchestrator
metadata:
  name: main
spec:
  databaseInstance: shared
