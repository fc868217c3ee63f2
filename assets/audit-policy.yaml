# Written by bootlet, which replaces any edit. To use another policy, give the API server your own --audit-policy-file.
# It records who did what and with which result, and no object's content, so the log holds no Secret.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # Heartbeats and the cluster's own reads would soon push everything else out of the log.
  - level: None
    nonResourceURLs: [/healthz*, /livez*, /readyz*, /version]
  - level: None
    users: ["system:apiserver"]
  - level: None
    verbs: [get]
    resources:
      - {group: coordination.k8s.io, resources: [leases]}
  - level: None
    verbs: [create, patch, update]
    users: ["system:kube-controller-manager", "system:kube-scheduler"]
    resources:
      - {group: coordination.k8s.io, resources: [leases]}
      - {group: "", resources: [events, pods/status]}
      - {group: events.k8s.io, resources: [events]}
  - level: None
    verbs: [create, patch, update]
    userGroups: ["system:nodes", "system:serviceaccounts:kube-system"]
    resources:
      - {group: coordination.k8s.io, resources: [leases]}
      - {group: "", resources: [events, nodes/status, pods/status]}
      - {group: events.k8s.io, resources: [events]}
  - level: Metadata
    resources:
      - {group: "", resources: [secrets, serviceaccounts/token, pods/exec, pods/attach, pods/portforward, nodes/proxy]}
  - level: None
    verbs: [get, list, watch]
    userGroups: ["system:nodes", "system:serviceaccounts:kube-system"]
  - level: None
    verbs: [get, list, watch]
    users: ["system:kube-controller-manager", "system:kube-scheduler"]
  - level: Metadata
