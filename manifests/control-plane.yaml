# What the three control-plane DaemonSets share. Each one's flags and files are in components.yaml.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Name }}
  namespace: kube-system
  labels:
    k8s-app: {{ .Name }}
spec:
  selector:
    matchLabels:
      k8s-app: {{ .Name }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        k8s-app: {{ .Name }}
        # Monitoring charts select these pods by kubeadm's label.
        component: {{ .Name }}
      annotations:
        bootlet.io/checkpoint: "true"
        bootlet.io/health: {{ quote .Health }}
    spec:
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      tolerations:
        - operator: Exists
      priorityClassName: system-node-critical
      hostNetwork: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A probe on a shared port may be answered by another pod's process, so the agent sets a gate.
      readinessGates:
        - conditionType: bootlet.io/proven
      securityContext:
        # Under SELinux, only this type may use the host's files.
        seLinuxOptions: {type: spc_t}
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: {{ .Name }}
          image: {{ quote .Image }}
          command: [/opt/bootlet/bin/bootlet, internal, launch, --, {{ .Name }}]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: HOST_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
          resources:
            requests:
              cpu: {{ .CPU }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: bootlet-bin, mountPath: /opt/bootlet/bin, readOnly: true}
            - {name: bootlet-rehearsed, mountPath: /run/bootlet/rehearsed}
      volumes:
        - name: bootlet-bin
          hostPath: {path: /opt/bootlet/bin, type: Directory}
        - name: bootlet-rehearsed
          hostPath: {path: /run/bootlet/rehearsed, type: DirectoryOrCreate}
