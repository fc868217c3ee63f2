# This holds the mirror pods of the nodes' probe pods, which mount the host's bootlet.
apiVersion: v1
kind: Namespace
metadata:
  name: bootlet-probe
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# A node reads its probe pod's log, to check that the API server reaches its kubelet.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootlet:probe
  namespace: bootlet-probe
rules:
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootlet:probe
  namespace: bootlet-probe
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "bootlet:probe"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
