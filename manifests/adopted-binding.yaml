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
