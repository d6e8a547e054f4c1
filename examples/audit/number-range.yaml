# A Go uint32 was generated as int32, which its maximum does not fit in.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: peers.audit.example.com
spec:
  group: audit.example.com
  names:
    kind: Peer
    plural: peers
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              asn:
                type: integer
                format: int32
                minimum: 0
                maximum: 4294967295
