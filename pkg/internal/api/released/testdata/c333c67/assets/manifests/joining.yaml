# bootlet render replaces this file. Change the Cluster file instead, or add files of your own.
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
          server: "https://172.30.77.11:6443"
          certificate-authority-data: "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJiakNDQVJTZ0F3SUJBZ0lVQW9xSVdFRjhhbmdYZmNBR1p4b0NNSmFOdXFZd0NnWUlLb1pJemowRUF3SXcKRlRFVE1CRUdBMVVFQXhNS2EzVmlaWEp1WlhSbGN6QWVGdzB5TmpFeU16QXdNRFU1TkRkYUZ3MHpOakV5TWpjdwpNVFU1TkRkYU1CVXhFekFSQmdOVkJBTVRDbXQxWW1WeWJtVjBaWE13V1RBVEJnY3Foa2pPUFFJQkJnZ3Foa2pPClBRTUJCd05DQUFTOUcvd3N0Q28wK1dHVXlFcEJoSzd0Vy8wOHlQSHNUeVhWa29IYy9XK2lUbnRuNDBHM2hCQjMKZ2FKcktJZXdWWXphKzZ3Wm9FQTRtenNrSVpTMTdaMm5vMEl3UURBT0JnTlZIUThCQWY4RUJBTUNBb1F3RHdZRApWUjBUQVFIL0JBVXdBd0VCL3pBZEJnTlZIUTRFRmdRVWdGbjhvc2NSY3NRV0Izc1huVE10b0pNUlB0a3dDZ1lJCktvWkl6ajBFQXdJRFNBQXdSUUlnT0x5b1lmR1NmVFFLV3Z1b1FaRzNRUXc5dzdVSXhQZmx6UHhkZml5WEdnTUMKSVFDb09FaGpNejhQK3J2THFhRkxRNWZtNHdMYnRmTTNUWGsrVTViNEppZFh3dz09Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K"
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
  cluster.json: "{\"apiVersion\":\"bootlet.io/v1alpha1\",\"kind\":\"Cluster\",\"name\":\"released\",\"kubernetesVersion\":\"1.34.3\",\"imageRepository\":\"registry.k8s.io\",\"releaseURL\":\"http://172.30.77.1:8080/release\",\"cniReleaseURL\":\"http://172.30.77.1:8080/cni\",\"network\":{\"podCIDRs\":[\"10.244.0.0/16\"],\"serviceCIDRs\":[\"10.96.0.0/12\"],\"dnsDomain\":\"cluster.local\"},\"kubelet\":{\"config\":{\"nodeLeaseDurationSeconds\":10},\"seat\":{\"trialPeriod\":\"6s\",\"trialDeadline\":\"25s\",\"hangTimeout\":\"10s\",\"maxFailures\":3,\"failureWindow\":\"10m0s\"}},\"agent\":{\"metricsAddress\":\"127.0.0.1:10270\"}}"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: bootlet-admission
  namespace: kube-system
data:
  policy: "automatic"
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
