---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodesteps.bootlet.io
spec:
  group: bootlet.io
  names:
    kind: NodeStep
    listKind: NodeStepList
    plural: nodesteps
    singular: nodestep
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeStep tells the node of the same name what to do next. Every
          node may read it, and only the controller may write it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: NodeStepSpec is an action and its arguments. Agents of other
              releases read it, so fields may only be added.
            properties:
              action:
                description: Action is the kind of a step.
                type: string
              builds:
                x-kubernetes-preserve-unknown-fields: true
              bundles:
                x-kubernetes-preserve-unknown-fields: true
              ca:
                type: string
              certificates:
                description: Certificates makes a Record update the certificates and
                  kubeconfigs, since the endpoint has changed.
                type: boolean
              etcd:
                type: boolean
              id:
                description: ID is new for each attempt. A node carries each out once.
                type: string
              images:
                items:
                  type: string
                type: array
              keyID:
                type: string
              kubelets:
                description: Kubelets are the binaries to fetch. The node looks up
                  a missing checksum.
                x-kubernetes-preserve-unknown-fields: true
              operation:
                description: Operation is the UID of the Operation that the step belongs
                  to.
                type: string
              runtime:
                description: Runtime is the container runtime to fetch, on a node
                  whose runtime is bootlet's.
                x-kubernetes-preserve-unknown-fields: true
              spare:
                description: KeepQuorum makes a Check or a Reboot fail if etcd would
                  lose its quorum without this node.
                type: boolean
              switched:
                description: Switched names kube-proxy or CoreDNS, if it is to be
                  added or removed.
                items:
                  type: string
                type: array
            required:
            - action
            - id
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: operations.bootlet.io
spec:
  group: bootlet.io
  names:
    kind: Operation
    listKind: OperationList
    plural: operations
    singular: operation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.task
      name: Task
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.progress
      name: Steps
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Operation is one change to the whole cluster, which bootlet's
          controller carries out. Whoever may create one is root on every node.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is a Job, which never changes, and the Controls, which
              may.
            properties:
              abort:
                description: Abort ends the Operation at its current step.
                type: boolean
              bootlet:
                description: Bootlet replaces bootlet itself, with one build for each
                  architecture.
                properties:
                  builds:
                    items:
                      description: Binary identifies a file by its checksum.
                      properties:
                        arch:
                          maxLength: 16
                          pattern: ^[a-z][a-z0-9]+$
                          type: string
                        sha256:
                          maxLength: 64
                          pattern: ^[0-9a-f]{64}$
                          type: string
                        url:
                          maxLength: 2048
                          pattern: ^https?://[^@]*$
                          type: string
                        version:
                          maxLength: 64
                          type: string
                      required:
                      - arch
                      - sha256
                      type: object
                    maxItems: 64
                    type: array
                required:
                - builds
                type: object
                x-kubernetes-validations:
                - message: only paused, hold, stopAfter, retry, skip and abort may
                    change; make a new Operation instead
                  rule: self == oldSelf
              dryRun:
                description: DryRun makes the Operation end once it is planned.
                type: boolean
              hold:
                description: Hold keeps a step from beginning if there is no way back
                  from it.
                type: boolean
              paused:
                description: Paused keeps further steps from beginning.
                type: boolean
              reboot:
                description: Reboot restarts nodes, one at a time.
                properties:
                  allowDowntime:
                    description: AllowDowntime permits a reboot where the control
                      plane is too small to stay available without the node.
                    type: boolean
                  deleteBarePods:
                    description: DeleteBarePods lets a drain evict pods with no controller.
                    type: boolean
                  deleteEmptyDirData:
                    description: DeleteEmptyDirData lets a drain evict pods with emptyDir
                      volumes.
                    type: boolean
                  drainTimeout:
                    maxLength: 24
                    pattern: ^(\d{1,5}(\.\d{1,9})?(ms|s|m|h))+$
                    type: string
                  nodes:
                    description: Nodes lists the nodes to restart. If it is empty,
                      all are restarted.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 5000
                    type: array
                type: object
                x-kubernetes-validations:
                - message: only paused, hold, stopAfter, retry, skip and abort may
                    change; make a new Operation instead
                  rule: self == oldSelf
              renewCertificates:
                description: RenewCertificates reissues every leaf certificate.
                type: object
              retry:
                description: Retry is increased to try a failed step again.
                format: int32
                minimum: 0
                type: integer
              rollback:
                description: Rollback takes back an upgrade, a change of settings
                  or a new bootlet. It ends that Operation if it is still active.
                properties:
                  deleteBarePods:
                    description: DeleteBarePods lets a drain evict pods with no controller.
                    type: boolean
                  deleteEmptyDirData:
                    description: DeleteEmptyDirData lets a drain evict pods with emptyDir
                      volumes.
                    type: boolean
                  drain:
                    description: When is Auto, Always or Never. It is empty in an
                      override that keeps the rollout's setting.
                    enum:
                    - auto
                    - always
                    - never
                    type: string
                  operation:
                    description: Operation names the one to take back. Without it,
                      the cluster returns to the settings that were last recorded.
                    maxLength: 253
                    type: string
                type: object
                x-kubernetes-validations:
                - message: only paused, hold, stopAfter, retry, skip and abort may
                    change; make a new Operation instead
                  rule: self == oldSelf
              rotateCA:
                description: RotateCA replaces the cluster's CAs.
                properties:
                  force:
                    description: Force drops the old CAs even if a node still depends
                      on them.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: only paused, hold, stopAfter, retry, skip and abort may
                    change; make a new Operation instead
                  rule: self == oldSelf
              rotateKeys:
                description: RotateKeys replaces the key that encrypts Secrets, and
                  the key that signs the tokens of ServiceAccounts.
                properties:
                  force:
                    description: Force drops the old keys even if a node is away,
                      whose pods still have tokens of the old key.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: only paused, hold, stopAfter, retry, skip and abort may
                    change; make a new Operation instead
                  rule: self == oldSelf
              skip:
                description: Skip lists the numbers of the steps to leave undone.
                items:
                  format: int32
                  minimum: 1
                  type: integer
                maxItems: 5000
                type: array
              stopAfter:
                description: StopAfter is the last step that may begin. Below 0 there
                  is no such limit.
                format: int32
                type: integer
              upgrade:
                description: Upgrade changes the version, the settings, or both.
                properties:
                  bundles:
                    description: Bundles are the bundles that a control-plane node
                      serves for this upgrade.
                    items:
                      description: Binary identifies a file by its checksum.
                      properties:
                        arch:
                          maxLength: 16
                          pattern: ^[a-z][a-z0-9]+$
                          type: string
                        sha256:
                          maxLength: 64
                          pattern: ^[0-9a-f]{64}$
                          type: string
                        url:
                          maxLength: 2048
                          pattern: ^https?://[^@]*$
                          type: string
                        version:
                          maxLength: 64
                          type: string
                      required:
                      - arch
                      - sha256
                      type: object
                    maxItems: 64
                    type: array
                  config:
                    description: Config is that file, in memory. The API refuses it
                      in a new Operation, and the controller moves it out of a stored
                      one.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  configSecret:
                    description: ConfigSecret names a Secret in the namespace bootlet-operations
                      that holds a Cluster file as cluster.yaml.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  deleteBarePods:
                    description: DeleteBarePods lets a drain evict pods with no controller.
                    type: boolean
                  deleteEmptyDirData:
                    description: DeleteEmptyDirData lets a drain evict pods with emptyDir
                      volumes.
                    type: boolean
                  drain:
                    description: When is Auto, Always or Never. It is empty in an
                      override that keeps the rollout's setting.
                    enum:
                    - auto
                    - always
                    - never
                    type: string
                  kubelets:
                    description: Kubelets are binaries whose checksums are given here,
                      and so are not looked up at the release site.
                    items:
                      description: Binary identifies a file by its checksum.
                      properties:
                        arch:
                          maxLength: 16
                          pattern: ^[a-z][a-z0-9]+$
                          type: string
                        sha256:
                          maxLength: 64
                          pattern: ^[0-9a-f]{64}$
                          type: string
                        url:
                          maxLength: 2048
                          pattern: ^https?://[^@]*$
                          type: string
                        version:
                          maxLength: 64
                          type: string
                      required:
                      - arch
                      - sha256
                      type: object
                    maxItems: 64
                    type: array
                  version:
                    maxLength: 64
                    pattern: ^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$
                    type: string
                  via:
                    description: Via lists the releases to use for the intermediate
                      minors, in place of the built-in ones.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 16
                    type: array
                type: object
                x-kubernetes-validations:
                - message: give a version or a configSecret
                  rule: has(self.version) || has(self.config) || has(self.configSecret)
                - message: config would be stored unencrypted; put the Cluster file
                    in a Secret of the namespace bootlet-operations, as cluster.yaml,
                    and name that in configSecret
                  optionalOldSelf: true
                  rule: '!has(self.config) || oldSelf.hasValue() && has(oldSelf.value().config)'
                - message: only paused, hold, stopAfter, retry, skip and abort may
                    change; make a new Operation instead
                  rule: self == oldSelf || has(oldSelf.config) && !has(self.config)
                    && has(self.configSecret) && has(self.version) == has(oldSelf.version)
                    && (!has(self.version) || self.version == oldSelf.version) &&
                    has(self.via) == has(oldSelf.via) && (!has(self.via) || self.via
                    == oldSelf.via) && has(self.kubelets) == has(oldSelf.kubelets)
                    && (!has(self.kubelets) || self.kubelets == oldSelf.kubelets)
                    && has(self.bundles) == has(oldSelf.bundles) && (!has(self.bundles)
                    || self.bundles == oldSelf.bundles) && !has(self.drain) && !has(self.deleteEmptyDirData)
                    && !has(self.deleteBarePods)
            type: object
            x-kubernetes-validations:
            - message: give exactly one of upgrade, renewCertificates, rotateCA, rotateKeys,
                reboot, bootlet and rollback
              rule: '[has(self.upgrade), has(self.renewCertificates), has(self.rotateCA),
                has(self.rotateKeys), has(self.reboot), has(self.bootlet), has(self.rollback)].exists_one(given,
                given)'
            - message: only paused, hold, stopAfter, retry, skip and abort may change;
                make a new Operation instead
              rule: has(self.upgrade) == has(oldSelf.upgrade) && has(self.renewCertificates)
                == has(oldSelf.renewCertificates) && has(self.rotateCA) == has(oldSelf.rotateCA)
                && has(self.rotateKeys) == has(oldSelf.rotateKeys) && has(self.reboot)
                == has(oldSelf.reboot) && has(self.rollback) == has(oldSelf.rollback)
                && (has(self.dryRun) && self.dryRun) == (has(oldSelf.dryRun) && oldSelf.dryRun)
          status:
            description: |-
              Status is an Operation's plan and progress. The controller stores no other state for it.
              The schema keeps unknown fields, since a newer controller may write more.
            properties:
              before:
                description: Before is what a rollback of this upgrade needs to know
                  of the cluster as it was.
                x-kubernetes-preserve-unknown-fields: true
              ca:
                description: CA is the certificate of the cluster's new CA.
                type: string
              changes:
                description: Changes lists the changes to the cluster's settings,
                  without the values of flags.
                items:
                  type: string
                type: array
              conditions:
                x-kubernetes-preserve-unknown-fields: true
              configDigest:
                description: ConfigDigest is the digest of the ConfigSecret for which
                  the plan was made.
                type: string
              keyID:
                description: KeyID identifies the new ServiceAccount key, as in the
                  header of its tokens.
                type: string
              kubelets:
                x-kubernetes-preserve-unknown-fields: true
              message:
                type: string
              observedGeneration:
                description: ObservedGeneration and Retry are the Operation's generation
                  and spec.retry, as the controller last read them.
                format: int64
                type: integer
              phase:
                description: Phase is the status of an Operation.
                enum:
                - Queued
                - Running
                - Paused
                - Failed
                - Succeeded
                - Aborted
                - Planned
                - Refused
                type: string
              planVersion:
                description: PlanVersion is the plan format of the controller that
                  made the plan.
                type: integer
              progress:
                type: string
              retry:
                type: integer
              steps:
                x-kubernetes-preserve-unknown-fields: true
              takenBackBy:
                description: TakenBackBy names the rollback that has ended this Operation.
                type: string
              task:
                description: Task summarizes the Job, and Progress counts the finished
                  steps.
                type: string
              undoes:
                description: Undoes, in a rollback, is the UID of the Operation whose
                  recorded settings it takes back.
                type: string
              warnings:
                description: Warnings say what the Operation may break.
                items:
                  type: string
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
