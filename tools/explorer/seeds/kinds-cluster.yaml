- weight: 3
  manifest:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: things.CASE.example.com}
    spec:
      group: CASE.example.com
      scope: Namespaced
      names: {plural: things, kind: Thing}
      versions:
      - &v1 {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  variants:
  - {spec.scope: Cluster}
  - {spec.names.kind: Item}
  - {spec.names.listKind: Things, spec.names.shortNames: [th]}
  - {spec.versions: [{<<: *v1, name: v2}]}
  - {spec.versions: [*v1, {<<: *v1, name: v2, storage: false}]}
  - {spec.versions: [{<<: *v1, storage: false}, {<<: *v1, name: v2}]}
  - {spec.conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: nowhere, name: nothing}}}}}
  - {spec.conversion: {strategy: None}}
  live:
  - {status: {storedVersions: [v1, v2]}}

- weight: 3
  manifest: {apiVersion: v1, kind: Node, spec: {unschedulable: true}}
  variants:
  - {spec.podCIDR: 10.1.1.0/24}
  - {spec.podCIDRs: [10.1.1.0/24]}
  - {spec.podCIDRs: [10.1.2.0/24]}
  - {spec.podCIDR: 10.1.1.0/24, spec.podCIDRs: [10.1.1.0/24, "fd00:1::/64"]}
  - {spec.providerID: "example://first"}
  - {spec.externalID: first}
  live:
  - {spec: {podCIDR: 10.1.1.0/24, providerID: "example://first"}}

- manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {team: a}}}
  variants:
  - {spec.finalizers: [example.com/hold]}

- weight: 2
  manifest: {apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: 10}}}
  variants:
  - {spec.scopes: [Terminating, BestEffort]}
  - {spec.scopes: [Terminating]}
  - {spec.scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}}

- manifest: {apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, max: {cpu: 2}, min: {memory: 1Mi}}]}}

- manifest: {apiVersion: v1, kind: ServiceAccount, secrets: [{name: first}], imagePullSecrets: [{name: second}]}

- manifest: {apiVersion: v1, kind: Event, involvedObject: {kind: Pod, name: web, namespace: explored-events}, reason: Started, message: started}

- manifest:
    apiVersion: events.k8s.io/v1
    kind: Event
    regarding: {kind: Pod, name: web, namespace: explored-events}
    eventTime: "2024-01-01T00:00:00.000000Z"
    reportingController: example.com/controller
    reportingInstance: first
    action: Start
    reason: Started
    note: started
    type: Normal
  variants:
  - {type: Warning}
  - {related: {kind: Node, name: first}}
  - {eventTime: "2024-01-02T00:00:00.000000Z"}
  - {series: {count: 2, lastObservedTime: "2024-01-02T00:00:00.000000Z"}}

- manifest: {apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: first, leaseDurationSeconds: 15}}

- weight: 2
  manifest: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1}
  variants:
  - {preemptionPolicy: Never}

- manifest: {apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: sandbox, overhead: {podFixed: {cpu: 100m}}}

- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, rules: &rules [{apiGroups: [""], resources: [pods], verbs: [get, list]}]}

- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: *rules}

- weight: 2
  manifest:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    roleRef: &role {kind: ClusterRole, name: nothing}
    subjects: &subjects [{kind: User, name: nobody}, {kind: ServiceAccount, name: web, namespace: nowhere}]
  variants:
  - {roleRef.kind: Role}

- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: *role, subjects: *subjects}

- manifest:
    apiVersion: certificates.k8s.io/v1
    kind: CertificateSigningRequest
    spec:
      signerName: example.com/signer
      usages: [client auth]
      request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHU01FWUNBUUF3RXpFUk1BOEdBMVVFQXd3SVpYaHdiRzl5WlhJd0tqQUZCZ01yWlhBRElRQi9reE1hQVIvawpBMnNUWWZOb2VxYWFtRlA2K2R2TGExcENST0JMbDV1U1VxQUFNQVVHQXl0bGNBTkJBQU5oMTRuU1dkRGtoNGdMCmFwby8rOTBpZ0RWRHdXYkI5WklmV0x3WFdKT0puL0JmczRVRlhRMDhIc04yMzhNV2RRZXJiK2xoZmJocXVtUHMKekQxaGxnND0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==

- manifest:
    apiVersion: apiregistration.k8s.io/v1
    kind: APIService
    metadata: {name: v1.CASE.example.com}
    spec: {group: CASE.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 10}
  variants:
  - {spec.service: {namespace: nowhere, name: nothing}}

- manifest:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    webhooks: &webhooks
    - name: first.example.com
      admissionReviewVersions: [v1]
      sideEffects: None
      clientConfig: {service: {namespace: nowhere, name: nothing}}
      rules: &nothing [{apiGroups: [nothing.example.com], apiVersions: [v1], operations: [CREATE], resources: [things]}]
  variants: &by-url
  - {"webhooks[0].clientConfig": {url: "https://webhook.invalid"}}

- manifest: {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, webhooks: *webhooks}
  variants: *by-url

- manifest:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    spec: {matchConstraints: {resourceRules: *nothing}, validations: [{expression: "true"}]}

- manifest:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    spec: {policyName: nothing, validationActions: [Audit], matchResources: {resourceRules: *nothing}}
  variants:
  - {spec.paramRef: {name: first, parameterNotFoundAction: Allow}}

- manifest:
    apiVersion: flowcontrol.apiserver.k8s.io/v1
    kind: FlowSchema
    spec:
      priorityLevelConfiguration: {name: nothing}
      rules: [{subjects: [{kind: User, user: {name: nobody}}], nonResourceRules: [{verbs: [get], nonResourceURLs: [/nothing]}]}]

- manifest:
    apiVersion: flowcontrol.apiserver.k8s.io/v1
    kind: PriorityLevelConfiguration
    spec: {type: Limited, limited: {limitResponse: {type: Reject}}}
  variants:
  - {spec.limited.limitResponse: {type: Queue, queuing: {queues: 16}}}

- weight: 2
  manifest:
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    spec: &claim {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}
  variants:
  - {"spec.devices.requests[0]": {name: gpu, firstAvailable: [{name: large, deviceClassName: gpu.example.com}]}}
  - {"spec.devices.requests[0].exactly.allocationMode": All}
  - {"spec.devices.requests[0].exactly.tolerations": [{key: broken, operator: Exists}]}
  - {"spec.devices.requests[0].exactly.capacity": {requests: {memory: 1Gi}}}
  - {spec.devices.config: [{opaque: {driver: gpu.example.com, parameters: {shared: true}}}]}

- weight: 2
  manifest: {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, spec: {metadata: {labels: {app: web}}, spec: *claim}}
  variants:
  - {"spec.spec.devices.requests[0].exactly.tolerations": [{key: broken, value: "yes"}]}
  - {"spec.spec.devices.requests[0].exactly.capacity": {requests: {memory: 1Gi}}}
  - {spec.spec.devices.constraints: [{distinctAttribute: example.com/slot}]}

- manifest:
    apiVersion: resource.k8s.io/v1
    kind: ResourceSlice
    spec:
      driver: gpu.example.com
      nodeName: first
      pool: {name: first, generation: 1, resourceSliceCount: 1}
      devices: [{name: gpu, attributes: {slot: {int: 0}}, capacity: {memory: {value: 1Gi}}}]
  variants:
  - {spec.nodeName: null, spec.allNodes: true}

- manifest: {apiVersion: resource.k8s.io/v1, kind: DeviceClass, spec: {selectors: [{cel: {expression: "true"}}]}}
