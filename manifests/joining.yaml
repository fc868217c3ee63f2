# What a host reads before it is a node. It trusts this only if the CA matches the hash that it was given.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-info
  namespace: kube-public
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    clusters:
      - name: ""
        cluster:
          server: {{ quote .APIServerURL }}
          certificate-authority-data: {{ quote .CA }}
---
# When each token expires, by its ID, so that a host can be told why its own is refused.
apiVersion: v1
kind: ConfigMap
metadata:
  name: bootlet-tokens
  namespace: kube-public
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootlet:discovery
  namespace: kube-public
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info, bootlet-tokens]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootlet:discovery
  namespace: kube-public
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "bootlet:discovery"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:anonymous"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: bootlet-join
  namespace: kube-system
data:
  cluster.json: {{ quote .SharedJSON }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: bootlet-admission
  namespace: kube-system
data:
  policy: {{ quote (print .Admission) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootlet:joining
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [bootlet-join]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootlet:joining
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "bootlet:joining"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers"}
---
# A token may ask for a certificate. Only bootlet's controller, or an administrator, approves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootlet:joining
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-bootstrapper"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers"}
