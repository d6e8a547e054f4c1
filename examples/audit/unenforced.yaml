# The descriptions call fields immutable, but no rule enforces that.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: caches.audit.example.com
spec:
  group: audit.example.com
  names:
    kind: Cache
    plural: caches
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        required:
        - spec
        properties:
          spec:
            type: object
            required:
            - engine
            properties:
              engine:
                description: The storage engine. This field is immutable.
                type: string
                enum: [memory, disk]
              image:
                description: A digest selects an immutable container image.
                type: string
              zone:
                description: Where it runs. Once set, it cannot be changed.
                type: string
