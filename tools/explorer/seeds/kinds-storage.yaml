- weight: 14
  consults: StorageClass
  manifest:
    apiVersion: v1
    kind: PersistentVolumeClaim
    spec: {accessModes: [ReadWriteOnce], storageClassName: elastic, resources: {requests: {storage: 2Gi}}}
  variants:
  - {spec.resources.requests.storage: 1536Mi}
  - {spec.resources.requests.storage: 3Gi}
  - {spec.resources.requests.storage: 4Gi}
  - {spec.resources.limits.storage: 8Gi}
  - {spec.storageClassName: rigid}
  - {spec.storageClassName: ""}
  - {spec.storageClassName: null}
  - {spec.storageClassName: null, metadata.annotations: {volume.beta.kubernetes.io/storage-class: elastic}}
  - {metadata.annotations: {volume.beta.kubernetes.io/storage-class: elastic}}
  - {spec.volumeName: first}
  - {spec.volumeAttributesClassName: gold}
  - {spec.volumeAttributesClassName: silver}
  - {spec.accessModes: [ReadWriteOnce, ReadOnlyMany]}
  - {spec.dataSource: {kind: PersistentVolumeClaim, name: origin}}
  - {spec.dataSource: {apiGroup: example.com, kind: Backup, name: origin}}
  - {spec.dataSourceRef: {kind: PersistentVolumeClaim, name: origin}}
  - {spec.dataSourceRef: {apiGroup: example.com, kind: Backup, name: origin}}
  - {spec.dataSourceRef: {kind: PersistentVolumeClaim, name: origin, namespace: elsewhere}}
  live:
  - {spec: {volumeName: first}, status: {phase: Bound, capacity: {storage: 2Gi}}}
  - {spec: {volumeName: first}, status: {phase: Bound, capacity: {storage: 1Gi}}}
  - {spec: {volumeName: first}, status: {phase: Bound, capacity: {storage: 2Gi}, currentVolumeAttributesClassName: gold}}
  - {spec: {storageClassName: elastic}, status: {phase: Bound, capacity: {storage: 2Gi}}}

- weight: 7
  manifest:
    apiVersion: v1
    kind: PersistentVolume
    spec:
      capacity: {storage: 1Gi}
      accessModes: [ReadWriteOnce]
      csi: {driver: disk.example.com, volumeHandle: first, volumeAttributes: {speed: high}}
  variants:
  - {spec.csi: null, spec.hostPath: {path: /data}}
  - {spec.csi: null, spec.nfs: {server: nfs.example.com, path: /data}}
  - {spec.csi: null, spec.iscsi: {targetPortal: "192.0.2.1:3260", iqn: "iqn.2020-01.com.example:disk", lun: 0}}
  - {spec.csi: null, spec.rbd: {monitors: ["192.0.2.1:6789"], image: disk}}
  - {spec.csi: null, spec.scaleIO: {gateway: "https://example.com", system: s, volumeName: v, secretRef: {name: keys}}}
  - {spec.csi.controllerExpandSecretRef: {name: keys, namespace: storage}}
  - {spec.csi.nodeExpandSecretRef: {name: keys, namespace: storage}}
  - {spec.volumeAttributesClassName: gold}
  - {spec.volumeAttributesClassName: silver}
  - {spec.nodeAffinity.required.nodeSelectorTerms: [{matchExpressions: [{key: failure-domain.beta.kubernetes.io/zone, operator: In, values: [a, b]}]}]}
  - {spec.nodeAffinity.required.nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a, b]}]}]}
  live:
  - {spec: {claimRef: {namespace: shop, name: data}}, status: {phase: Bound}}

- weight: 4
  manifest: {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: disk.example.com}
  variants:
  - {parameters: {speed: high}}
  - {parameters: {}}
  - {reclaimPolicy: Retain}
  - {volumeBindingMode: WaitForFirstConsumer}

- manifest: {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, driverName: disk.example.com, parameters: {speed: high}}

- manifest:
    apiVersion: storage.k8s.io/v1
    kind: VolumeAttachment
    spec: {attacher: disk.example.com, nodeName: first, source: {persistentVolumeName: first}}
  variants:
  - {spec.source: {inlineVolumeSpec: {accessModes: [ReadWriteOnce], csi: {driver: disk.example.com, volumeHandle: first}}}}

- weight: 2
  manifest: {apiVersion: storage.k8s.io/v1, kind: CSIDriver, spec: {}}
  variants:
  - {spec.attachRequired: false}
  - {spec.volumeLifecycleModes: [Persistent, Ephemeral]}
  - {spec.tokenRequests: [{audience: vault}], spec.requiresRepublish: true}

- weight: 2
  manifest:
    apiVersion: storage.k8s.io/v1
    kind: CSINode
    spec: {drivers: [{name: disk.example.com, nodeID: first, topologyKeys: [example.com/zone], allocatable: {count: 8}}]}
  variants:
  - {"spec.drivers[1]": {name: file.example.com, nodeID: first}}

- manifest: {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, storageClassName: elastic, capacity: 1Ti, nodeTopology: {matchLabels: {zone: a}}}

- weight: 4
  manifest: {apiVersion: v1, kind: ConfigMap, immutable: true, data: {level: info}}
  variants:
  - {immutable: false}
  - {data: null}
  - {binaryData: {icon: eA==}}
  - {binaryData: {}}

- weight: 6
  manifest: {apiVersion: v1, kind: Secret, immutable: true, data: {username: eA==}}
  variants:
  - {immutable: null}
  - {data: null}
  - {data: {}}
  - {data: null, stringData: {username: x}}
  - {stringData: {password: "y"}}
  - {data.username: "eA==\n"}
  - {data.empty: ""}
  - {type: kubernetes.io/basic-auth}
