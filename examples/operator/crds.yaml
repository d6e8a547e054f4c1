apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sqlinstances.sql.example.com
spec:
  group: sql.example.com
  names: {kind: SQLInstance, plural: sqlinstances}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [databaseVersion]
              properties:
                databaseVersion:
                  type: string
                  enum: [POSTGRES_16, MYSQL_8]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sqlusers.sql.example.com
spec:
  group: sql.example.com
  names: {kind: SQLUser, plural: sqlusers}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      # Without it, every write to status would raise metadata.generation.
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Frozen fields
          type: string
          jsonPath: .status.conditions[?(@.type=="ImmutableFieldsInSync")].reason
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [instanceRef, username, passwordSecretRef]
              properties:
                instanceRef:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                username: {type: string}
                host:
                  description: Where the user may connect from.
                  type: string
                passwordSecretRef:
                  type: object
                  required: [name, key]
                  properties:
                    name: {type: string}
                    key: {type: string}
                connectionLimit: {type: integer}
            status:
              type: object
              properties:
                record:
                  description: What was sent to the backend for immutable fields, and what came back.
                  type: string
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string, maxLength: 32768}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
