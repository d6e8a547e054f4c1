apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.messaging.example.com
spec:
  group: messaging.example.com
  names:
    kind: Queue
    plural: queues
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: A message queue.
        properties:
          spec:
            properties:
              broker:
                description: The broker that holds the queue. [Enforced by setonce. This field cannot change after creation. Unread messages stay on the first broker.]
                type: string
              partitions:
                description: How many consumers can read at once. [Enforced by setonce. This field can only grow. Partitions cannot be merged.]
                minimum: 1
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - rule: "!(has(oldSelf.spec) && has(oldSelf.spec.partitions)) || has(self.spec) && has(self.spec.partitions) && self.spec.partitions >= oldSelf.spec.partitions // setonce:v1"
          message: spec.partitions can only grow. Partitions cannot be merged. To change it, recreate the object.
          fieldPath: ".spec.partitions"
    served: true
    storage: true
