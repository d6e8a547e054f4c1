{{- if .Values.crd.enable }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.19.0
  labels:
    app.kubernetes.io/instance: {{ .Release.Name }}
  name: buckets.storage.example.com
spec:
  group: storage.example.com
  names:
    kind: Bucket
    plural: buckets
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              encrypted:
                type: boolean
              expires:
                format: date-time
                type: string
              retention:
                maxLength: 32
                type: string
              zone:
                type: string
                x-kubernetes-validations:
                - message: zone is immutable
                  rule: self == oldSelf
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
{{- end }}
