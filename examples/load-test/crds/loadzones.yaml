apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loadzones.load.example.com
spec:
  group: load.example.com
  names:
    kind: LoadZone
    plural: loadzones
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: A pool of load generators, registered with a test service.
        properties:
          spec:
            properties:
              image:
                description: The image that the generators run.
                type: string
              region:
                description: Where the service lists the zone.
                type: string
              resources:
                description: What each generator gets.
                properties:
                  limits:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    type: object
                  requests:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    type: object
                type: object
            type: object
        type: object
    served: true
    storage: true
