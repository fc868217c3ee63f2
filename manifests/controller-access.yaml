# These name no data, so applying them again keeps what the controller wrote.
apiVersion: v1
kind: ConfigMap
metadata:
  name: bootlet-routes
  namespace: kube-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: bootlet-leaders
  namespace: kube-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: bootlet-api-servers
  namespace: kube-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: bootlet-rollout
  namespace: kube-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: bootlet-addons
  namespace: kube-system
---
# The controller may create pods only here, where none can be privileged.
apiVersion: v1
kind: Namespace
metadata:
  name: bootlet-canary
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: default
  namespace: bootlet-canary
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootlet:controller
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [list, watch, create]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    resourceNames: [bootlet-leader-task]
    verbs: [get, delete]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kubelet-serving, kubernetes.io/kube-apiserver-client-kubelet]
    verbs: [approve]
  # To move a Cluster file out of a stored Operation, and to roll back an upgrade that has failed.
  - apiGroups: [bootlet.io]
    resources: [operations]
    verbs: [patch, create]
  # To see which deprecated APIs are in use.
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootlet:controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "bootlet:controller"}
subjects:
  - {kind: ServiceAccount, name: bootlet-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootlet:controller
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [bootlet-routes, bootlet-leaders, bootlet-api-servers, bootlet-addons]
    verbs: [get, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-controller-manager, kube-scheduler]
    verbs: [get]
  # The rest is for upgrades, and for undoing a bad change of an add-on.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [bootlet-cluster]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-proxy, coredns, bootlet-join, bootlet-admission, bootlet-rollout]
    verbs: [get, update, patch]
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [kube-apiserver, kube-controller-manager, kube-scheduler, kubelet, kube-proxy, kube-network-policies]
    verbs: [get, update]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [coredns]
    verbs: [get, list, watch, update]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [metrics-server]
    verbs: [get, update]
  - apiGroups: [apps]
    resources: [controllerrevisions, replicasets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootlet:controller
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "bootlet:controller"}
subjects:
  - {kind: ServiceAccount, name: bootlet-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootlet:controller
  namespace: bootlet-canary
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [controller-manager-canary]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [scheduler-canary]
    verbs: [get, delete]
  # The controller manager's other tasks.
  - apiGroups: ["", apps, batch]
    resources: [configmaps, services, deployments, replicasets, statefulsets, jobs]
    verbs: [create, get, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootlet:controller
  namespace: bootlet-canary
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "bootlet:controller"}
subjects:
  - {kind: ServiceAccount, name: bootlet-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootlet:controller
  namespace: default
rules:
  - apiGroups: [""]
    resources: [endpoints]
    resourceNames: [kubernetes]
    verbs: [get, update]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubernetes]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootlet:controller
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "bootlet:controller"}
subjects:
  - {kind: ServiceAccount, name: bootlet-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootlet:controller
  namespace: kube-public
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootlet:controller
  namespace: kube-public
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "bootlet:controller"}
subjects:
  - {kind: ServiceAccount, name: bootlet-controller, namespace: kube-system}
---
# Operations' Cluster files are Secrets of this namespace, so that the controller can read them and not those of kube-system.
apiVersion: v1
kind: Namespace
metadata:
  name: bootlet-operations
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootlet:controller
  namespace: bootlet-operations
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootlet:controller
  namespace: bootlet-operations
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "bootlet:controller"}
subjects:
  - {kind: ServiceAccount, name: bootlet-controller, namespace: kube-system}
