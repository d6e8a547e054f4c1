---
apiVersion: v1
kind: Namespace
metadata:
  name: setonce-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: setonce-webhook
  namespace: setonce-system
  labels:
    app.kubernetes.io/name: setonce
    app.kubernetes.io/instance: setonce-webhook
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: setonce-webhook
  namespace: setonce-system
  labels:
    app.kubernetes.io/name: setonce
    app.kubernetes.io/instance: setonce-webhook
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  resourceNames:
  - setonce-webhook
  verbs:
  - get
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: setonce-webhook
  namespace: setonce-system
  labels:
    app.kubernetes.io/name: setonce
    app.kubernetes.io/instance: setonce-webhook
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: setonce-webhook
subjects:
- kind: ServiceAccount
  name: setonce-webhook
  namespace: setonce-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: setonce-webhook.setonce-system
  labels:
    app.kubernetes.io/name: setonce
    app.kubernetes.io/instance: setonce-webhook
rules:
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
  resourceNames:
  - setonce-webhook.setonce-system
  verbs:
  - get
  - create
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  resourceNames:
  - engines.webhook.example.com
  - stores.webhook.example.com
  verbs:
  - get
- apiGroups:
  - webhook.example.com
  resources:
  - engines
  verbs:
  - get
- apiGroups:
  - webhook.example.com
  resources:
  - stores
  verbs:
  - get
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: setonce-webhook.setonce-system
  labels:
    app.kubernetes.io/name: setonce
    app.kubernetes.io/instance: setonce-webhook
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: setonce-webhook.setonce-system
subjects:
- kind: ServiceAccount
  name: setonce-webhook
  namespace: setonce-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: setonce-webhook
  namespace: setonce-system
  labels:
    app.kubernetes.io/name: setonce
    app.kubernetes.io/instance: setonce-webhook
data:
  setonce.yaml: |
    version: 1
    engine: webhook
    unlocks:
      migration: {annotation: example.com/migrate}
      relogin: {field: spec.oldLogin}
      transfer: {annotation: example.com/transfer, opens: while-set, verb: transfer}
    kinds:
      Store.webhook.example.com:
        spec.bucket: {mode: set-once, why: The data lives there.}
        spec.region: immutable
        spec.database: {mode: set-once, recreate: never, unlock: migration}
        spec.owner: {mode: immutable, unlock: transfer}
        spec.tier: {mode: immutable, action: warn}
        spec.login: {mode: immutable, unlock: relogin}
        spec.limits: {mode: immutable, compare: [quantity]}
        spec.replicas: {mode: grow-only, unlock: migration}
        status.phase: {mode: set-once, unlock: transfer}
        spec.extra.a-b: immutable
        status.id: set-once
        spec.host:
          mode: immutable
          unsupported:
            related: {kind: Engine.webhook.example.com, name: spec.engine}
            when: related.spec.version.startsWith('POSTGRES')
            why: PostgreSQL users have no host.
---
apiVersion: v1
kind: Service
metadata:
  name: setonce-webhook
  namespace: setonce-system
  labels:
    app.kubernetes.io/name: setonce
    app.kubernetes.io/instance: setonce-webhook
spec:
  selector:
    app.kubernetes.io/name: setonce
    app.kubernetes.io/instance: setonce-webhook
  ports:
  - name: https
    port: 8443
    targetPort: https
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: setonce-webhook
  namespace: setonce-system
  labels:
    app.kubernetes.io/name: setonce
    app.kubernetes.io/instance: setonce-webhook
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: setonce
      app.kubernetes.io/instance: setonce-webhook
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: setonce
        app.kubernetes.io/instance: setonce-webhook
      annotations:
        setonce/policy-sha256: "3ea93f03bb07acb56a041953821ba398f3d1edc0a0b79376e764da8e83f57ff8"
    spec:
      serviceAccountName: setonce-webhook
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: setonce
            app.kubernetes.io/instance: setonce-webhook
      containers:
      - name: webhook
        image: setonce:test
        args:
        - serve
        - "--policy=/etc/setonce/setonce.yaml"
        - "--namespace=setonce-system"
        - "--pinned-only"
        - "--shutdown-delay=10s"
        ports:
        - name: https
          containerPort: 8443
        startupProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          timeoutSeconds: 3
          periodSeconds: 1
          failureThreshold: 60
        livenessProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          timeoutSeconds: 3
        readinessProbe:
          httpGet:
            path: /readyz
            port: https
            scheme: HTTPS
          timeoutSeconds: 3
          periodSeconds: 2
        resources:
          requests:
            cpu: "50m"
            memory: "128Mi"
          limits:
            memory: "512Mi"
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - name: policy
          mountPath: /etc/setonce
          readOnly: true
        - name: tmp
          mountPath: /tmp
      volumes:
      - name: policy
        configMap:
          name: setonce-webhook
      - name: tmp
        emptyDir:
          medium: Memory
          sizeLimit: "4Mi"
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: setonce-webhook
  namespace: setonce-system
  labels:
    app.kubernetes.io/name: setonce
    app.kubernetes.io/instance: setonce-webhook
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: setonce
      app.kubernetes.io/instance: setonce-webhook
