apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kubelet
  namespace: kube-system
  labels:
    k8s-app: kubelet
spec:
  selector:
    matchLabels:
      k8s-app: kubelet
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
  template:
    metadata:
      labels:
        k8s-app: kubelet
{{- with .KubeletHash }}
      annotations:
        bootlet.io/settings-hash: {{ quote . }}
{{- end }}
    spec:
      # A node whose pool has its own DaemonSet leaves this one.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node-restriction.kubernetes.io/bootlet-pool-kubelet, operator: DoesNotExist}
      tolerations:
        - operator: Exists
      priorityClassName: system-node-critical
      hostNetwork: true
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A starting kubelet reports probed containers Ready before it has probed
      # them, so the pod carries a gate instead of a probe.
      readinessGates:
        - conditionType: bootlet.io/proven
      containers:
        - name: kubelet
          image: {{ quote .Images.Pause }}
          command: [/opt/bootlet/bin/bootlet, internal, pod-kubelet, --]
{{- with .KubeletArgs }}
          args:
{{- range . }}
            - {{ quote . }}
{{- end }}
{{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
            - name: KUBELET_VERSION
              value: {{ quote .KubernetesVersion }}
          securityContext:
            privileged: true
            runAsUser: 0
            runAsGroup: 0
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: bootlet-bin, mountPath: /opt/bootlet/bin, readOnly: true}
      volumes:
        - name: bootlet-bin
          hostPath: {path: /opt/bootlet/bin, type: Directory}
