# Short trials keep scenarios with many rollouts short. A trial needs a renewal of the Lease in its second half.
apiVersion: bootlet.io/v1alpha1
kind: Cluster
kubelet:
  seat: {trialPeriod: 6s, trialDeadline: 25s}
  config: {nodeLeaseDurationSeconds: 10}
