# A node reads the kubelet DaemonSet with its own credential, before it changes anything.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootlet:adopt
  namespace: kube-system
  labels:
    bootlet.io/adopted: "true"
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [kubelet]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootlet:adopt
  namespace: kube-system
  labels:
    bootlet.io/adopted: "true"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "bootlet:adopt"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
