apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: boxes.example.com
spec:
  group: example.com
  names: {kind: Box, plural: boxes}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-validations:
        - rule: has(self.spec) // not by setonce
        - rule: "(has(oldSelf.spec) && has(oldSelf.spec.bare) ? oldSelf.spec.bare : '') == (has(self.spec) && has(self.spec.bare) ? self.spec.bare : '') // setonce:v1"
          message: spec.bare is immutable. To change it, recreate the object.
          fieldPath: ".spec.bare"
        - rule: "(has(oldSelf.spec) && has(oldSelf.spec.plain) ? oldSelf.spec.plain : '') == '' || has(self.spec) && has(self.spec.plain) && self.spec.plain == oldSelf.spec.plain // setonce:v1"
          message: spec.plain is immutable once set. To change it, recreate the object.
          fieldPath: ".spec.plain"
        - rule: "(has(oldSelf.spec) && has(oldSelf.spec.quoted) ? oldSelf.spec.quoted : '') == (has(self.spec) && has(self.spec.quoted) ? self.spec.quoted : '') // setonce:v1"
          message: "spec.quoted is immutable. It's [odd. To change it, recreate the object."
          fieldPath: ".spec.quoted"
        properties:
          spec:
            type: object
            properties:
              bare:
                description: "[Enforced by setonce. This field cannot change after creation.]"
                type: string
              plain:
                description: One line [with brackets]. [Enforced by setonce. This field cannot be changed or removed once set.]
                type: string
              quoted:
                description: 'It''s quoted. [Enforced by setonce. This field cannot change after creation. It''s (odd.]'
                type: string
              block:
                description: |-
                  Two
                  lines.
                  [Enforced by setonce. This field cannot change after creation. See [the docs].]
                type: string
