apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: stacks.verify.example.com}
spec:
  group: verify.example.com
  names: {kind: Stack, plural: stacks}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: &subresources
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string, pattern: "^[a-z]+:[0-9]+$"}
                database: {type: string}
                host: {type: string}
                server: {type: string}
                locked: {type: boolean}
                region: {type: string, nullable: true}
                tier: {type: string, enum: [basic, gold], default: basic}
                replicas: {type: integer}
                size:
                  x-kubernetes-int-or-string: true
                  anyOf: [{type: integer}, {type: string}]
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                zones: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                pools: {type: object, additionalProperties: {type: integer}}
                volumes:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties: {name: {type: string}, class: {type: string}}
            status:
              type: object
              properties: {id: {type: string}, replicas: {type: integer}}
    - {name: v2, served: true, storage: false, subresources: *subresources, schema: *schema}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servers.verify.example.com}
spec:
  group: verify.example.com
  names: {kind: Server, plural: servers}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {engine: {type: string}}}
