# bootlet render replaces this file. Change the Cluster file instead, or add files of your own.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    k8s-app: kube-apiserver
  name: kube-apiserver
  namespace: kube-system
spec:
  selector:
    matchLabels:
      k8s-app: kube-apiserver
  template:
    metadata:
      annotations:
        bootlet.io/checkpoint: "true"
        bootlet.io/health: https://127.0.0.1:6443/readyz
      labels:
        k8s-app: kube-apiserver
    spec:
      automountServiceAccountToken: false
      containers:
      - command:
        - /opt/bootlet/bin/bootlet
        - internal
        - launch
        - --
        - kube-apiserver
        - --advertise-address=$(HOST_IP)
        - --secure-port=6443
        - --permit-port-sharing=true
        - --endpoint-reconciler-type=none
        - --shutdown-delay-duration=15s
        - --shutdown-watch-termination-grace-period=1s
        - --allow-privileged=true
        - --authorization-mode=Node,RBAC
        - --enable-bootstrap-token-auth=true
        - --enable-admission-plugins=NodeRestriction
        - --encryption-provider-config=/etc/kubernetes/pki/encryption.yaml
        - --client-ca-file=/etc/kubernetes/pki/ca.crt
        - --tls-cert-file=/etc/kubernetes/pki/apiserver.crt
        - --tls-private-key-file=/etc/kubernetes/pki/apiserver.key
        - --etcd-servers=https://127.0.0.1:2379
        - --etcd-cafile=/etc/kubernetes/pki/etcd/ca.crt
        - --etcd-certfile=/etc/kubernetes/pki/apiserver-etcd-client.crt
        - --etcd-keyfile=/etc/kubernetes/pki/apiserver-etcd-client.key
        - --kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt
        - --kubelet-client-certificate=/etc/kubernetes/pki/apiserver-kubelet-client.crt
        - --kubelet-client-key=/etc/kubernetes/pki/apiserver-kubelet-client.key
        - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
        - --proxy-client-cert-file=/etc/kubernetes/pki/front-proxy-client.crt
        - --proxy-client-key-file=/etc/kubernetes/pki/front-proxy-client.key
        - --requestheader-allowed-names=front-proxy-client
        - --requestheader-client-ca-file=/etc/kubernetes/pki/front-proxy-ca.crt
        - --requestheader-extra-headers-prefix=X-Remote-Extra-
        - --requestheader-group-headers=X-Remote-Group
        - --requestheader-username-headers=X-Remote-User
        - --service-account-issuer=https://kubernetes.default.svc.cluster.local
        - --service-account-key-file=/etc/kubernetes/pki/sa.pub
        - --service-account-signing-key-file=/etc/kubernetes/pki/sa.key
        - --service-cluster-ip-range=10.96.0.0/12
        - --event-ttl=2h
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        - name: HOST_IP
          valueFrom:
            fieldRef:
              fieldPath: status.hostIP
        image: registry.k8s.io/kube-apiserver:v1.34.3
        name: kube-apiserver
        resources:
          requests:
            cpu: 100m
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /opt/bootlet/bin
          name: bootlet-bin
          readOnly: true
        - mountPath: /run/bootlet/rehearsed
          name: bootlet-rehearsed
        - mountPath: /etc/kubernetes/pki
          name: bootlet-pki
          readOnly: true
        - mountPath: /var/log
          name: audit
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
          path: /etc/kubernetes/pki
          type: Directory
        name: bootlet-pki
      - hostPath:
          path: /var/log
        name: audit
  updateStrategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
