apiVersion: bootlet.io/v1alpha1
kind: Cluster
kubelet:
  config:
    shutdownGracePeriod: 20s
    shutdownGracePeriodCriticalPods: 10s
