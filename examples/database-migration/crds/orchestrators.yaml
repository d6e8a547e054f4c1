apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: orchestrators.stacks.example.com
spec:
  group: stacks.example.com
  names:
    kind: Orchestrator
    plural: orchestrators
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: A service that keeps its stacks in a database.
        properties:
          spec:
            properties:
              databaseInstance:
                description: |-
                  The name of the database server.
                  The operator creates its tables there.
                type: string
              replicas:
                default: 1
                type: integer
            type: object
        type: object
    served: true
    storage: true
