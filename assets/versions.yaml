# The Kubernetes minors that bootlet supports, oldest first, and what it runs beside each.
#
#   patch         the release that an upgrade uses on its way through the minor
#   flags         by program, those that the minor is the first to have, and the first to be without
#   removedGates  the feature gates that the minor is the first to be without
#
# bootlet leaves out a flag of its own where a version lacks it, and refuses a user's.
default: 1.34.3
minors:
  - minor: "1.32"
    patch: 1.32.3
    etcd: 3.6.5-0
    coreDNS: v1.12.1
    pause: 3.10.1
    cniPlugins: v1.9.1

  - minor: "1.33"
    patch: 1.33.4
    etcd: 3.6.5-0
    coreDNS: v1.12.1
    pause: 3.10.1
    cniPlugins: v1.9.1
    flags:
      kube-apiserver:
        added: [emulation-forward-compatible, runtime-config-emulation-forward-compatible]
        removed: [cloud-config, cloud-provider]
    removedGates:
      - APIListChunking
      - AdmissionWebhookMatchConditions
      - AggregatedDiscoveryEndpoint
      - AppArmor
      - AppArmorFields
      - CPUManager
      - DisableCloudProviders
      - DisableKubeletCloudCredentialProviders
      - EfficientWatchResumption
      - JobPodFailurePolicy
      - KubeProxyDrainingTerminatingNodes
      - PDBUnhealthyPodEvictionPolicy
      - PersistentVolumeLastPhaseTransitionTime
      - RemainingItemCount
      - VolumeCapacityPriority
      - WatchBookmark

  - minor: "1.34"
    patch: 1.34.3
    etcd: 3.6.5-0
    coreDNS: v1.12.1
    pause: 3.10.1
    cniPlugins: v1.9.1
    flags:
      kube-apiserver:
        added: [coordinated-leadership-lease-duration, coordinated-leadership-renew-deadline, coordinated-leadership-retry-period]
      kubelet:
        removed: [cloud-config, register-schedulable]
    removedGates:
      - DevicePluginCDIDevices
      - ElasticIndexedJob
      - LegacySidecarContainers
      - PodDisruptionConditions
      - StatefulSetStartOrdinal
