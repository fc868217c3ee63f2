apiVersion: bootlet.io/v1alpha1
kind: Cluster
network:
  dnsDomain: odd.test
node:
  name: odd-one
  labels:
    node-role.kubernetes.io/edge: "yes"
  taints:
    - {key: special, effect: NoSchedule}
    - {key: spare, effect: PreferNoSchedule}
kubelet:
  config:
    maxPods: 77
