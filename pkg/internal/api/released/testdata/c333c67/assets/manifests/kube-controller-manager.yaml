# bootlet render replaces this file. Change the Cluster file instead, or add files of your own.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    k8s-app: kube-controller-manager
  name: kube-controller-manager
  namespace: kube-system
spec:
  selector:
    matchLabels:
      k8s-app: kube-controller-manager
  template:
    metadata:
      annotations:
        bootlet.io/checkpoint: "true"
        bootlet.io/health: https://127.0.0.1:10257/healthz
      labels:
        k8s-app: kube-controller-manager
    spec:
      automountServiceAccountToken: false
      containers:
      - command:
        - /opt/bootlet/bin/bootlet
        - internal
        - launch
        - --
        - kube-controller-manager
        - --bind-address=127.0.0.1
        - --permit-port-sharing=true
        - --kubeconfig=/etc/kubernetes/controller-manager.conf
        - --authentication-kubeconfig=/etc/kubernetes/controller-manager.conf
        - --authorization-kubeconfig=/etc/kubernetes/controller-manager.conf
        - --authentication-skip-lookup=true
        - --client-ca-file=/etc/kubernetes/pki/ca.crt
        - --cluster-name=released
        - --allocate-node-cidrs=true
        - --cluster-cidr=10.244.0.0/16
        - --service-cluster-ip-range=10.96.0.0/12
        - --cluster-signing-cert-file=/etc/kubernetes/pki/ca-signer.crt
        - --cluster-signing-key-file=/etc/kubernetes/pki/ca.key
        - --root-ca-file=/etc/kubernetes/pki/ca.crt
        - --service-account-private-key-file=/etc/kubernetes/pki/sa.key
        - --controllers=*,bootstrap-signer-controller,token-cleaner-controller
        - --use-service-account-credentials=true
        - --kube-api-qps=100
        - --kube-api-burst=200
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        - name: HOST_IP
          valueFrom:
            fieldRef:
              fieldPath: status.hostIP
        image: registry.k8s.io/kube-controller-manager:v1.34.3
        name: kube-controller-manager
        resources:
          requests:
            cpu: 50m
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /opt/bootlet/bin
          name: bootlet-bin
          readOnly: true
        - mountPath: /run/bootlet/rehearsed
          name: bootlet-rehearsed
        - mountPath: /etc/kubernetes/controller-manager.conf
          name: bootlet-controller-manager-conf
          readOnly: true
        - mountPath: /etc/kubernetes/pki/ca.crt
          name: bootlet-ca-crt
          readOnly: true
        - mountPath: /etc/kubernetes/pki/ca-signer.crt
          name: bootlet-ca-signer-crt
          readOnly: true
        - mountPath: /etc/kubernetes/pki/ca.key
          name: bootlet-ca-key
          readOnly: true
        - mountPath: /etc/kubernetes/pki/sa.key
          name: bootlet-sa-key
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
          path: /etc/kubernetes/controller-manager.conf
          type: File
        name: bootlet-controller-manager-conf
      - hostPath:
          path: /etc/kubernetes/pki/ca.crt
          type: File
        name: bootlet-ca-crt
      - hostPath:
          path: /etc/kubernetes/pki/ca-signer.crt
          type: File
        name: bootlet-ca-signer-crt
      - hostPath:
          path: /etc/kubernetes/pki/ca.key
          type: File
        name: bootlet-ca-key
      - hostPath:
          path: /etc/kubernetes/pki/sa.key
          type: File
        name: bootlet-sa-key
  updateStrategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
