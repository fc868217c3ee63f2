# For an emulated machine, which is some twenty times slower than a real one.
apiVersion: bootlet.io/v1alpha1
kind: Cluster
kubelet:
  seat: {trialPeriod: 30s, trialDeadline: 3m, hangTimeout: 1m}
  config: {shutdownGracePeriod: 40s, shutdownGracePeriodCriticalPods: 20s}
etcd:
  extraArgs: [--log-level=error, --heartbeat-interval=500, --election-timeout=5000]
apiServer:
  extraArgs: [--etcd-healthcheck-timeout=30s, --etcd-readycheck-timeout=30s]
controllerManager:
  extraArgs:
    - --leader-elect-lease-duration=2m
    - --leader-elect-renew-deadline=110s
    - --leader-elect-retry-period=10s
    - --node-monitor-grace-period=5m
scheduler:
  extraArgs: [--leader-elect-lease-duration=2m, --leader-elect-renew-deadline=110s, --leader-elect-retry-period=10s]
