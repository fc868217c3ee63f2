# bootlet render replaces this file. Change the Cluster file instead, or add files of your own.
apiVersion: v1
kind: Pod
metadata:
  annotations:
    bootlet.io/health: https://127.0.0.1:10259/healthz
  name: bootstrap-kube-scheduler
  namespace: kube-system
  uid: 554aadc0b8da4a802aa09f1ce5723f65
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
    - --leader-elect-retry-period=250ms
    env:
    - name: NODE_NAME
      valueFrom:
        fieldRef:
          fieldPath: spec.nodeName
    - name: HOST_IP
      value: 172.30.77.11
    - name: BOOTLET_PROVEN
      value: "true"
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
  priority: 2000001000
  priorityClassName: system-node-critical
  securityContext:
    seccompProfile:
      type: RuntimeDefault
  terminationGracePeriodSeconds: 5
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
status: {}
