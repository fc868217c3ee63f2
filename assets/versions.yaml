# The Kubernetes minors that bootlet supports, oldest first, and what it runs beside each.
#
#   patch         the release that an upgrade uses on its way through the minor
#   flags         by program, those that the minor is the first to have, and the first to be without
#   removedGates  the feature gates that the minor is the first to be without
#
# bootlet leaves out a flag of its own where a version lacks it, and refuses a user's.
default: 1.37.2
addons:
  networkPolicy: v0.8.0
  metricsServer: v0.8.1
  localStorage: v0.0.37
  busybox: 1.37.0
minors:
  - minor: "1.32"
    patch: 1.32.3
    etcd: 3.6.5-0
    coreDNS: v1.12.1
    pause: 3.10.1
    cniPlugins: v1.9.1
    containerd: 2.2.10
    runc: 1.3.6

  - minor: "1.33"
    patch: 1.33.4
    etcd: 3.6.5-0
    coreDNS: v1.12.1
    pause: 3.10.1
    cniPlugins: v1.9.1
    containerd: 2.2.10
    runc: 1.3.6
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
    containerd: 2.2.10
    runc: 1.3.6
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

  - minor: "1.35"
    patch: 1.35.12
    etcd: 3.6.6-0
    coreDNS: v1.13.1
    pause: 3.10.1
    cniPlugins: v1.9.1
    containerd: 2.3.8
    runc: 1.5.3
    flags:
      kube-apiserver:
        added: [min-compatibility-version]
      kube-controller-manager:
        added: [concurrent-device-taint-eviction-syncs, controller-shutdown-timeout, min-compatibility-version]
      kube-scheduler:
        added: [min-compatibility-version]
      kubelet:
        removed: [pod-infra-container-image]
    removedGates:
      - AllowServiceLBStatusOnNonLB
      - ComponentSLIs
      - CronJobsScheduledAnnotation
      - LoadBalancerIPMode
      - PodIndexLabel
      - ProbeHostPodSecurityStandards
      - SizeMemoryBackedVolumes
      - StatefulSetAutoDeletePVC
      - StrictCostEnforcementForVAP
      - StrictCostEnforcementForWebhooks
      - UserNamespacesPodSecurityStandards

  - minor: "1.36"
    patch: 1.36.8
    etcd: 3.6.8-0
    coreDNS: v1.14.2
    pause: 3.10.2
    cniPlugins: v1.9.1
    containerd: 2.3.8
    runc: 1.5.3
    flags:
      kube-apiserver:
        added: [tls-curve-preferences]
      kube-controller-manager:
        added: [concurrent-resourceclaim-syncs, tls-curve-preferences]
      kube-scheduler:
        added: [tls-curve-preferences]
    removedGates:
      - CSIMigrationPortworx
      - HonorPVReclaimPolicy
      - InPlacePodVerticalScalingAllocatedStatus
      - InTreePluginPortworxUnregister
      - MemoryManager
      - ServiceTrafficDistribution
      - StructuredAuthorizationConfiguration
      - TopologyAwareHints
      - WatchFromStorageWithoutResourceVersion

  - minor: "1.37"
    patch: 1.37.2
    # kubeadm takes etcd 3.7 here, which bootlet has not been tried with.
    etcd: 3.6.8-0
    coreDNS: v1.14.6
    pause: 3.10.2
    cniPlugins: v1.9.1
    containerd: 2.3.8
    runc: 1.5.3
    flags:
      kube-controller-manager:
        added: [concurrent-disruption-syncs]
      kubelet:
        removed:
          - application-metrics-count-limit
          - boot-id-file
          - container-hints
          - containerd
          - containerd-namespace
          - enable-load-reader
          - event-storage-age-limit
          - event-storage-event-limit
          - global-housekeeping-interval
          - log-cadvisor-usage
          - machine-id-file
          - storage-driver-buffer-duration
          - storage-driver-db
          - storage-driver-host
          - storage-driver-password
          - storage-driver-secure
          - storage-driver-table
          - storage-driver-user
    removedGates:
      - APIServerTracing
      - AnonymousAuthConfigurableEndpoints
      - AnyVolumeDataSource
      - AuthorizeNodeWithSelectors
      - AuthorizeWithSelectors
      - BtreeWatchCache
      - ConsistentListFromCache
      - GangScheduling
      - JobBackoffLimitPerIndex
      - JobPodReplacementPolicy
      - JobSuccessPolicy
      - LogarithmicScaleDown
      - OrderedNamespaceDeletion
      - PodLifecycleSleepAction
      - PodLifecycleSleepActionAllowZero
      - PreventStaticPodAPIReferences
      - RelaxedDNSSearchValidation
      - ResilientWatchCacheInitialization
      - RetryGenerateName
      - SchedulerQueueingHints
      - SidecarContainers
      - StreamingCollectionEncodingToJSON
      - StreamingCollectionEncodingToProtobuf
      - StructuredAuthenticationConfiguration
      - WorkloadAwarePreemption
