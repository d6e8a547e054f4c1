apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.example.com
spec:
  group: example.com
  scope: Namespaced
  names:
    kind: Database
    plural: databases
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
              required: [location]
              properties:
                replicas:
                  type: integer
                  minimum: 1
                  default: 1
                location:
                  type: object
                  properties:
                    region:
                      type: string
                    zone:
                      type: string
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: a database cannot move; restore a backup into a new one
                storage:
                  type: string
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: "!quantity(self).isLessThan(quantity(oldSelf))"
                      message: storage can only grow
