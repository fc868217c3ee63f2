# quick-trials.yaml, with a node that takes pods again as soon as its disk has room, and not five minutes later.
apiVersion: bootlet.io/v1alpha1
kind: Cluster
kubelet:
  seat: {trialPeriod: 6s, trialDeadline: 25s}
  config: {nodeLeaseDurationSeconds: 10, evictionPressureTransitionPeriod: 5s}
