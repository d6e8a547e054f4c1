- weight: 8
  pod_spec: spec.template.spec
  manifest:
    apiVersion: apps/v1
    kind: Deployment
    spec: &workload
      selector: {matchLabels: {app: web}}
      template: &template
        metadata: {labels: {app: web, tier: front}}
        spec: {containers: &containers [{name: web, image: "registry.example.com/web:1.0"}]}
  variants:
  - &wider {spec.selector.matchLabels.tier: front}
  - &renamed {spec.selector.matchLabels.app: site, spec.template.metadata.labels.app: site}
  - &expressions {spec.selector.matchExpressions: [{key: tier, operator: In, values: [front, back]}, {key: canary, operator: DoesNotExist}]}
  - {spec.strategy: {type: Recreate}}
  - {spec.strategy: {type: Recreate, rollingUpdate: null}}
  - {spec.strategy: {type: RollingUpdate}}
  - {spec.strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}
  - {spec.strategy: {rollingUpdate: {maxUnavailable: 0}}}
  live:
  - {spec: {replicas: 5, template: {metadata: {annotations: {restartedAt: now}}}}, status: {replicas: 5}}

- weight: 2
  pod_spec: spec.template.spec
  manifest: {apiVersion: apps/v1, kind: ReplicaSet, spec: *workload}
  variants: [*wider, *renamed, *expressions]

- weight: 4
  pod_spec: spec.template.spec
  manifest: {apiVersion: apps/v1, kind: DaemonSet, spec: *workload}
  variants:
  - *wider
  - *expressions
  - {spec.updateStrategy: {type: OnDelete}}
  - {spec.updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}
  - {spec.updateStrategy: {rollingUpdate: {maxUnavailable: 25%}}}

- weight: 10
  pod_spec: spec.template.spec
  manifest:
    apiVersion: apps/v1
    kind: StatefulSet
    spec:
      <<: *workload
      serviceName: web
      volumeClaimTemplates:
      - metadata: {name: data, labels: {app: web}}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  variants:
  - *wider
  - {spec.volumeClaimTemplates: null}
  - {"spec.volumeClaimTemplates[0].apiVersion": v1, "spec.volumeClaimTemplates[0].kind": PersistentVolumeClaim}
  - {"spec.volumeClaimTemplates[0].spec.resources.requests.storage": 2Gi}
  - {"spec.volumeClaimTemplates[0].spec.volumeAttributesClassName": gold}
  - {"spec.volumeClaimTemplates[0].spec.dataSource": {kind: PersistentVolumeClaim, name: origin}}
  - {"spec.volumeClaimTemplates[0].status": {phase: Pending}, "spec.volumeClaimTemplates[0].metadata.name": data}
  - {spec.podManagementPolicy: Parallel}
  - {spec.revisionHistoryLimit: 3}
  - {spec.updateStrategy: {type: OnDelete}}
  - {spec.updateStrategy: {type: RollingUpdate}}
  - {spec.updateStrategy: {rollingUpdate: {partition: 1, maxUnavailable: 2}}}
  - {spec.persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}
  - {spec.ordinals: {start: 1}}

- manifest: {apiVersion: apps/v1, kind: ControllerRevision, revision: 1, data: {spec: {size: 1, tags: [a, b]}}}

- weight: 12
  pod_spec: spec.template.spec
  manifest:
    apiVersion: batch/v1
    kind: Job
    spec: &job
      template:
        metadata: {labels: {app: web}}
        spec: {containers: *containers, restartPolicy: Never}
  variants: &job-variants
  - &manual {spec.manualSelector: true, spec.selector: {matchLabels: {app: web}}}
  - *manual
  - {spec.suspend: true}
  - {spec.suspend: false}
  - {spec.parallelism: 2}
  - {spec.completions: 3}
  - {spec.completionMode: Indexed}
  - {spec.completionMode: Indexed, spec.completions: 2, spec.parallelism: 2}
  - {spec.completionMode: Indexed, spec.completions: 3, spec.parallelism: 3}
  - {spec.completionMode: Indexed, spec.completions: 3, spec.backoffLimitPerIndex: 1}
  - {spec.completionMode: Indexed, spec.completions: 3, spec.successPolicy: {rules: [{succeededCount: 1}]}}
  - {spec.podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}}
  - {spec.managedBy: example.com/queue}
  - {spec.template.metadata.annotations: {queue: slow}}
  - {spec.template.metadata: null}
  live: &job-live
  - {status: {startTime: "2024-01-01T00:00:00Z"}}

- weight: 8
  pod_spec: spec.template.spec
  manifest: {apiVersion: batch/v1, kind: Job, spec: {<<: *job, suspend: true}}
  variants: *job-variants
  live: *job-live

- weight: 2
  pod_spec: spec.jobTemplate.spec.template.spec
  manifest: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "0 * * * *", jobTemplate: {spec: *job}}}
  variants:
  - {spec.jobTemplate.spec.podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}}
  - {spec.jobTemplate.spec.managedBy: example.com/queue}
  - {spec.timeZone: Etc/UTC}

- weight: 10
  pod_spec: spec
  manifest: {apiVersion: v1, kind: Pod, metadata: {labels: {app: web}}, spec: {containers: *containers}}
  variants:
  - {spec.activeDeadlineSeconds: 100}
  - {spec.activeDeadlineSeconds: 50}
  - {spec.terminationGracePeriodSeconds: -1}
  - {spec.terminationGracePeriodSeconds: 1}
  - {spec.priorityClassName: system-node-critical}
  - {metadata.annotations: {container.apparmor.security.beta.kubernetes.io/web: runtime/default}}
  - {spec.securityContext.appArmorProfile: {type: Localhost, localhostProfile: strict}}
  - {metadata.annotations: {kubernetes.io/config.mirror: abc}, spec.nodeName: first}

- weight: 6
  pod_spec: spec
  manifest:
    apiVersion: v1
    kind: Pod
    spec:
      containers: *containers
      schedulingGates: [{name: example.com/first}, {name: example.com/second}]
  variants:
  - {spec.schedulingGates: null}
  - {spec.nodeSelector: {pool: small}}
  - {spec.nodeSelector: {pool: large}}
  - {spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms: [{}]}
  - {spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms: [{matchExpressions: [&zoned {key: zone, operator: Exists}]}]}
  - {spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms: [{matchExpressions: [*zoned, {key: gpu, operator: Exists}]}]}
  - {spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms: [{matchExpressions: [*zoned]}, {matchExpressions: [*zoned]}]}

- pod_spec: template.spec
  manifest: {apiVersion: v1, kind: PodTemplate, template: *template}

- weight: 2
  pod_spec: spec.template.spec
  manifest: {apiVersion: v1, kind: ReplicationController, spec: {template: *template}}
  variants:
  - {spec.selector: {app: web}}
  - {spec.template.metadata.labels.app: site}

- manifest:
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    spec: &scaled {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 5}
  variants:
  - {spec.behavior: {scaleDown: {stabilizationWindowSeconds: 60}}}
  - {spec.metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}]}

- manifest: {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, spec: *scaled}

- manifest: {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}
  variants:
  - {spec.minAvailable: null, spec.maxUnavailable: 50%}
  - {spec.selector: {matchLabels: {tier: front}}}
