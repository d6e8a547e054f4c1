apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  namespace: shop
  annotations:
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - name: postgres
          image: postgres:17
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Delete
  volumeClaimTemplates:
    - metadata:
        name: data
        labels:
          helm.sh/chart: db-1.4.2
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
