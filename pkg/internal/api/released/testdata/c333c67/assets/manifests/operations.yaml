# bootlet render replaces this file. Change the Cluster file instead, or add files of your own.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operations.bootlet.io
spec:
  group: bootlet.io
  scope: Cluster
  names: {kind: Operation, listKind: OperationList, plural: operations, singular: operation}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Task, type: string, jsonPath: .status.task}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Steps, type: string, jsonPath: .status.progress}
        - {name: Message, type: string, jsonPath: .status.message}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One change to the whole cluster, which bootlet's controller carries out. Whoever may create one is root on every node.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - rule: "[has(self.upgrade), has(self.renewCertificates), has(self.rotateCA), has(self.reboot), has(self.bootlet)].exists_one(given, given)"
                  message: give exactly one of upgrade, renewCertificates, rotateCA, reboot and bootlet
                - rule: >-
                    has(self.upgrade) == has(oldSelf.upgrade) && has(self.renewCertificates) == has(oldSelf.renewCertificates) &&
                    has(self.rotateCA) == has(oldSelf.rotateCA) && has(self.reboot) == has(oldSelf.reboot) &&
                    (has(self.dryRun) && self.dryRun) == (has(oldSelf.dryRun) && oldSelf.dryRun)
                  message: &fixed only paused, stopAfter, retry, skip and abort may change; make a new Operation instead
              properties:
                upgrade:
                  description: Moves the cluster to another version, other settings, or both.
                  type: object
                  x-kubernetes-validations:
                    - {rule: has(self.version) || has(self.config), message: give a version or a config}
                    - {rule: self == oldSelf, message: *fixed}
                  properties:
                    version: {type: string, maxLength: 64, pattern: '^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$'}
                    via: {description: The releases of the minors on the way., type: array, maxItems: 16, items: {type: string, maxLength: 64}}
                    config: {description: A Cluster file., type: object, x-kubernetes-preserve-unknown-fields: true}
                    kubelets: {type: array, maxItems: 64, items: {type: object, required: [arch, sha256], properties: {
                        version: {type: string, maxLength: 64},
                        arch: {type: string, maxLength: 16, pattern: '^[a-z][a-z0-9]+$'},
                        sha256: {type: string, maxLength: 64, pattern: '^[0-9a-f]{64}$'},
                        url: {type: string, maxLength: 2048, pattern: '^https?://[^@]*$'}}}}
                    bundles: {type: array, maxItems: 64, items: {type: object, required: [arch, sha256], properties: {
                        version: {type: string, maxLength: 64},
                        arch: {type: string, maxLength: 16, pattern: '^[a-z][a-z0-9]+$'},
                        sha256: {type: string, maxLength: 64, pattern: '^[0-9a-f]{64}$'},
                        url: {type: string, maxLength: 2048, pattern: '^https?://[^@]*$'}}}}
                renewCertificates: {description: Reissues every leaf certificate., type: object}
                rotateCA:
                  description: Replaces the cluster's authorities.
                  type: object
                  x-kubernetes-validations: [{rule: self == oldSelf, message: *fixed}]
                  properties:
                    force: {description: Drop the old ones even while a node depends on them., type: boolean}
                reboot:
                  description: Drains and reboots nodes, one at a time.
                  type: object
                  x-kubernetes-validations: [{rule: self == oldSelf, message: *fixed}]
                  properties:
                    nodes: {description: "All, if none is named.", type: array, maxItems: 5000, items: {type: string, maxLength: 253}}
                    drainTimeout: {type: string, maxLength: 24, pattern: '^(\d{1,5}(\.\d{1,9})?(ms|s|m|h))+$'}
                    allowDowntime: {description: Reboot a control-plane node that the API cannot do without., type: boolean}
                bootlet:
                  description: Replaces bootlet on every node.
                  type: object
                  x-kubernetes-validations: [{rule: self == oldSelf, message: *fixed}]
                  required: [builds]
                  properties:
                    builds: {type: array, maxItems: 64, items: {type: object, required: [arch, sha256], properties: {
                        version: {type: string, maxLength: 64},
                        arch: {type: string, maxLength: 16, pattern: '^[a-z][a-z0-9]+$'},
                        sha256: {type: string, maxLength: 64, pattern: '^[0-9a-f]{64}$'},
                        url: {type: string, maxLength: 2048, pattern: '^https?://[^@]*$'}}}}
                dryRun: {description: Stop with the plan in the status., type: boolean}
                paused: {description: Begin no further step., type: boolean}
                stopAfter: {description: The number of the last step that may begin; below 0 for no limit., type: integer, format: int32}
                retry: {description: Raise it to try the failed step again., type: integer, format: int32, minimum: 0}
                skip: {description: The numbers of the steps to leave undone., type: array, maxItems: 5000, items: {type: integer, format: int32, minimum: 1}}
                abort: {description: End it where it stands., type: boolean}
            status:
              type: object
              # A newer controller may say more.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase: {type: string, enum: [Queued, Running, Paused, Failed, Succeeded, Aborted, Planned, Refused]}
                task: {type: string}
                progress: {type: string}
                message: {type: string}
                changes: {description: What changes in the cluster's settings., type: array, items: {type: string}}
                steps:
                  description: The plan, with the state of each step and of each node in it.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                conditions:
                  description: Complete, Progressing and Failed.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodesteps.bootlet.io
spec:
  group: bootlet.io
  scope: Cluster
  names: {kind: NodeStep, listKind: NodeStepList, plural: nodesteps, singular: nodestep}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Action, type: string, jsonPath: .spec.action}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: What the node of this name is to do for an Operation. Only bootlet's controller writes it.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [id, action]
              x-kubernetes-preserve-unknown-fields: true
              properties:
                id: {type: string}
                action: {type: string}
