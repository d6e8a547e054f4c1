apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: archives.storage.example.com
spec:
  group: storage.example.com
  names:
    kind: Archive
    plural: archives
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: An archive of logs, kept in an object store.
        properties:
          spec:
            properties:
              bucketSecret:
                description: The Secret that names the bucket and holds its credentials.
                type: string
              retentionDays:
                description: How long logs are kept.
                minimum: 1
                type: integer
            type: object
        type: object
    served: true
    storage: true
