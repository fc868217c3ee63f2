# The provisioner makes pods that mount a host's directory. It may do so only here, and not beside kube-system's accounts.
apiVersion: v1
kind: Namespace
metadata:
  name: bootlet-local-storage
  labels: {bootlet.io/addon: local-storage, pod-security.kubernetes.io/enforce: privileged, pod-security.kubernetes.io/warn: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: local-path-provisioner
  namespace: bootlet-local-storage
  labels: {bootlet.io/addon: local-storage}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootlet:local-path-provisioner
  labels: {bootlet.io/addon: local-storage}
rules:
  - apiGroups: [""]
    resources: [nodes, persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootlet:local-path-provisioner
  labels: {bootlet.io/addon: local-storage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "bootlet:local-path-provisioner"}
subjects:
  - {kind: ServiceAccount, name: local-path-provisioner, namespace: bootlet-local-storage}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: local-path-provisioner
  namespace: bootlet-local-storage
  labels: {bootlet.io/addon: local-storage}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: local-path-provisioner
  namespace: bootlet-local-storage
  labels: {bootlet.io/addon: local-storage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: local-path-provisioner}
subjects:
  - {kind: ServiceAccount, name: local-path-provisioner, namespace: bootlet-local-storage}
---
# bootlet's controller restarts the provisioner at the end of a CA rotation.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootlet:controller
  namespace: bootlet-local-storage
  labels: {bootlet.io/addon: local-storage}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [local-path-provisioner]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootlet:controller
  namespace: bootlet-local-storage
  labels: {bootlet.io/addon: local-storage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "bootlet:controller"}
subjects:
  - {kind: ServiceAccount, name: bootlet-controller, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: local-path-config
  namespace: bootlet-local-storage
  labels: {bootlet.io/addon: local-storage}
data:
  config.json: |
    {"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": ["/var/lib/local-storage"]}]}
  # Any user of a pod may write to its volume. The directory above keeps the host's own users out.
  setup: |
    #!/bin/sh -eu
    chmod 700 "$(dirname "$VOL_DIR")" && mkdir -p -m 777 "$VOL_DIR"
  teardown: |
    #!/bin/sh -eu
    rm -rf "$VOL_DIR"
  helperPod.yaml: |
    apiVersion: v1
    kind: Pod
    metadata:
      name: helper-pod
    spec:
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists
      containers:
        - name: helper-pod
          image: {{ quote .Images.Busybox }}
          imagePullPolicy: IfNotPresent
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: local-path-provisioner
  namespace: bootlet-local-storage
  labels: {bootlet.io/addon: local-storage, k8s-app: local-path-provisioner}
spec:
  selector:
    matchLabels:
      k8s-app: local-path-provisioner
  template:
    metadata:
      labels:
        k8s-app: local-path-provisioner
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations: {{ .AddonTolerations }}
      serviceAccountName: local-path-provisioner
      enableServiceLinks: false
      containers:
        - name: local-path-provisioner
          image: {{ quote .Images.LocalStorage }}
          command:
            - /usr/bin/local-path-provisioner
            - start
            - --config=/etc/config/config.json
            - --service-account-name=default
            - --provisioner-name=bootlet.io/local-path
            - {{ quote (print "--helper-image=" .Images.Busybox) }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - {name: CONFIG_MOUNT_PATH, value: /etc/config/}
          readinessProbe:
            httpGet: {path: /ready, port: 8080}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: local-path-config}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local-storage
  labels: {bootlet.io/addon: local-storage}
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
    # Unlike a hostPath volume, a local one gets the pod's fsGroup.
    defaultVolumeType: local
provisioner: bootlet.io/local-path
volumeBindingMode: WaitForFirstConsumer
