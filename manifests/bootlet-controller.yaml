# The controller, with the rights that kubelet rollouts, reboots and upgrades of bootlet take. An adopted cluster has no more of it than this.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bootlet-controller
  namespace: kube-system
  annotations:
    bootlet.io/objects-version: "5"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootlet:rollouts
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [bootlet.io]
    resources: [operations]
    verbs: [list, watch, delete]
  - apiGroups: [bootlet.io]
    resources: [operations/status]
    verbs: [update]
  - apiGroups: [bootlet.io]
    resources: [nodesteps]
    verbs: [get, create, patch, deletecollection]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootlet:node-steps
rules:
  - apiGroups: [bootlet.io]
    resources: [nodesteps]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootlet:node-steps
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "bootlet:node-steps"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootlet:rollouts
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "bootlet:rollouts"}
subjects:
  - {kind: ServiceAccount, name: bootlet-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootlet:rollouts
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [bootlet-controller]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [bootlet-controller]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootlet:rollouts
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "bootlet:rollouts"}
subjects:
  - {kind: ServiceAccount, name: bootlet-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootlet:rollout-settings
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [bootlet-rollout]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootlet:rollout-settings
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "bootlet:rollout-settings"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bootlet-controller
  namespace: kube-system
  labels:
    k8s-app: bootlet-controller
spec:
  selector:
    matchLabels:
      k8s-app: bootlet-controller
  template:
    metadata:
      labels:
        k8s-app: bootlet-controller
    spec:
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
{{- if .Adopted }}
        bootlet.io/adopted: "true"
{{- end }}
      tolerations:
        - operator: Exists
      priorityClassName: system-cluster-critical
      hostNetwork: true
      serviceAccountName: bootlet-controller
      enableServiceLinks: false
      containers:
        - name: bootlet-controller
          image: {{ quote .Images.Pause }}
          command:
            - /opt/bootlet/bin/bootlet
            - internal
            - controller
            - {{ quote (print "--pause-image=" .Images.Pause) }}
{{- if .Adopted }}
            - --rollouts-only
{{- else }}
            - --server=https://127.0.0.1:6443
            - {{ quote (print "--api-hosts=" .APIHosts) }}
{{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          resources:
            requests:
              cpu: 10m
          securityContext:
            # Under SELinux, only this type may use the host's files.
            seLinuxOptions: {type: spc_t}
            runAsUser: 65535
            runAsGroup: 65535
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: bootlet-bin, mountPath: /opt/bootlet/bin, readOnly: true}
      volumes:
        - name: bootlet-bin
          hostPath: {path: /opt/bootlet/bin, type: Directory}
