# What the cluster holds in every case, besides the case's own policy, binding and object.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.admission.example.com}
spec:
  group: admission.example.com
  names: {kind: Pool, plural: pools}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: &subresources
        status: {}
        scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer}
                zone: {type: string}
                tier: {type: string, default: basic}
                limit: {type: string}
                tags: {type: array, items: {type: string}}
                note: {type: string, nullable: true}
            status:
              type: object
              properties: {size: {type: integer}, phase: {type: string}}
    - {name: v2, served: true, storage: false, subresources: *subresources, schema: *schema}
    - name: v1alpha1
      served: false
      storage: false
      subresources: *subresources
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {size: {type: integer}, zone: {type: string, default: old}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: regions.admission.example.com}
spec:
  group: admission.example.com
  names: {kind: Region, plural: regions}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: limits.admission.example.com}
spec:
  group: admission.example.com
  names: {kind: Limit, plural: limits}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {most: {type: integer, default: 2}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterlimits.admission.example.com}
spec:
  group: admission.example.com
  names: {kind: ClusterLimit, plural: clusterlimits}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {most: {type: integer, default: 2}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: admission-prod, labels: {env: prod}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: admission-dev, annotations: {owner: ops}}}
---
apiVersion: admission.example.com/v1
kind: Limit
metadata: {name: tight, namespace: admission-prod, labels: {env: prod}}
spec: {most: 1}
---
apiVersion: admission.example.com/v1
kind: Limit
metadata: {name: usual, namespace: admission-prod}
spec: {}
---
apiVersion: admission.example.com/v1
kind: Limit
metadata: {name: usual, namespace: admission-dev, labels: {env: dev}}
spec: {most: 9}
---
apiVersion: admission.example.com/v1
kind: ClusterLimit
metadata: {name: usual, labels: {env: prod}}
spec: {}
