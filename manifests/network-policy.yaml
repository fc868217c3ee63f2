apiVersion: v1
kind: ServiceAccount
metadata:
  name: kube-network-policies
  namespace: kube-system
  labels: {bootlet.io/addon: network-policy}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootlet:kube-network-policies
  labels: {bootlet.io/addon: network-policy}
rules:
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootlet:kube-network-policies
  labels: {bootlet.io/addon: network-policy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "bootlet:kube-network-policies"}
subjects:
  - {kind: ServiceAccount, name: kube-network-policies, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kube-network-policies
  namespace: kube-system
  labels: {bootlet.io/addon: network-policy, k8s-app: kube-network-policies}
spec:
  selector:
    matchLabels:
      k8s-app: kube-network-policies
  template:
    metadata:
      labels:
        k8s-app: kube-network-policies
    spec:
      # The program stays up, and enforces nothing, on a kernel that lacks what it needs. The agent labels the nodes where it works.
      nodeSelector:
        bootlet.io/network-policy: supported
      tolerations:
        - operator: Exists
      priorityClassName: system-node-critical
      hostNetwork: true
      serviceAccountName: kube-network-policies
      enableServiceLinks: false
      containers:
        - name: kube-network-policies
          image: {{ quote .Images.NetworkPolicy }}
          command:
            - /bin/netpol
            - --hostname-override=$(NODE_NAME)
            - --nfqueue-id=98
            - --metrics-bind-address=127.0.0.1:10273
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            requests:
              cpu: 25m
              memory: 50Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN]
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
