# bootlet render replaces this file. Change the Cluster file instead, or add files of your own.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    k8s-app: kube-scheduler
  name: kube-scheduler
  namespace: kube-system
spec:
  selector:
    matchLabels:
      k8s-app: kube-scheduler
  template:
    metadata:
      annotations:
        bootlet.io/checkpoint: "true"
        bootlet.io/health: https://127.0.0.1:10259/healthz
      labels:
        k8s-app: kube-scheduler
    spec:
      automountServiceAccountToken: false
      containers:
      - command:
        - /opt/bootlet/bin/bootlet
        - internal
        - launch
        - --
        - kube-scheduler
        - --bind-address=127.0.0.1
        - --permit-port-sharing=true
        - --kubeconfig=/etc/kubernetes/scheduler.conf
        - --authentication-kubeconfig=/etc/kubernetes/scheduler.conf
        - --authorization-kubeconfig=/etc/kubernetes/scheduler.conf
        - --authentication-skip-lookup=true
        - --client-ca-file=/etc/kubernetes/pki/ca.crt
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        - name: HOST_IP
          valueFrom:
            fieldRef:
              fieldPath: status.hostIP
        image: registry.k8s.io/kube-scheduler:v1.34.3
        name: kube-scheduler
        resources:
          requests:
            cpu: 25m
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /opt/bootlet/bin
          name: bootlet-bin
          readOnly: true
        - mountPath: /run/bootlet/rehearsed
          name: bootlet-rehearsed
        - mountPath: /etc/kubernetes/scheduler.conf
          name: bootlet-scheduler-conf
          readOnly: true
        - mountPath: /etc/kubernetes/pki/ca.crt
          name: bootlet-ca-crt
          readOnly: true
      enableServiceLinks: false
      hostNetwork: true
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      priorityClassName: system-node-critical
      readinessGates:
      - conditionType: bootlet.io/proven
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      tolerations:
      - operator: Exists
      volumes:
      - hostPath:
          path: /opt/bootlet/bin
          type: Directory
        name: bootlet-bin
      - hostPath:
          path: /run/bootlet/rehearsed
          type: DirectoryOrCreate
        name: bootlet-rehearsed
      - hostPath:
          path: /etc/kubernetes/scheduler.conf
          type: File
        name: bootlet-scheduler-conf
      - hostPath:
          path: /etc/kubernetes/pki/ca.crt
          type: File
        name: bootlet-ca-crt
  updateStrategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
