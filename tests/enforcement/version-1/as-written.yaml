apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: boxes.example.com
spec:
  group: example.com
  names: {kind: Box, plural: boxes}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-validations:
        - rule: has(self.spec) // not by setonce
        properties:
          spec:
            type: object
            properties:
              bare:
                type: string
              plain:
                description: One line [with brackets].
                type: string
              quoted:
                description: 'It''s quoted.'
                type: string
              block:
                description: |-
                  Two
                  lines.
                type: string
