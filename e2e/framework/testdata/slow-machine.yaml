# For an emulated machine, which is some twenty times slower than a real one.
apiVersion: bootlet.io/v1alpha1
kind: Cluster
kubelet:
  seat: {trialPeriod: 30s, trialDeadline: 3m, hangTimeout: 1m}
  config: {shutdownGracePeriod: 40s, shutdownGracePeriodCriticalPods: 20s}
apiServer:
  extraArgs: [--etcd-healthcheck-timeout=30s, --etcd-readycheck-timeout=30s]
controllerManager:
  extraArgs: [--leader-elect-lease-duration=45s, --leader-elect-renew-deadline=40s, --node-monitor-grace-period=3m]
scheduler:
  extraArgs: [--leader-elect-lease-duration=45s, --leader-elect-renew-deadline=40s]
