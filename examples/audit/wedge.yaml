# The rule reads a field that an object need not have.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.audit.example.com
spec:
  group: audit.example.com
  names:
    kind: Queue
    plural: queues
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
            x-kubernetes-validations:
            - rule: self.broker == oldSelf.broker
              message: broker is immutable
            required:
            - topic
            properties:
              broker:
                type: string
              topic:
                type: string
