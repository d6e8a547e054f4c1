# Both fields have the usual rule. It holds for region, which is required, but not for bucket.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: archives.audit.example.com
spec:
  group: audit.example.com
  names:
    kind: Archive
    plural: archives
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
            - region
            properties:
              bucket:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: bucket is immutable
              region:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: region is immutable
