# The list has no keys, so the server cannot tell which old stage a new one stands for.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipelines.audit.example.com
spec:
  group: audit.example.com
  names:
    kind: Pipeline
    plural: pipelines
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
            properties:
              stages:
                type: array
                maxItems: 10
                items:
                  type: object
                  properties:
                    runner:
                      type: string
                      maxLength: 63
                      x-kubernetes-validations:
                      - rule: self == oldSelf
