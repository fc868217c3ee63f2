# bootlet render replaces this file. Change the Cluster file instead, or add files of your own.
apiVersion: v1
kind: Pod
metadata:
  labels:
    component: etcd
  name: etcd
  namespace: kube-system
  uid: 862d9ff21c5cc3b1ebcb8f888dc6c185
spec:
  containers:
  - command:
    - etcd
    - --name=cp-1
    - --data-dir=/var/lib/etcd
    - --listen-client-urls=https://127.0.0.1:2379,https://172.30.77.11:2379
    - --advertise-client-urls=https://172.30.77.11:2379
    - --listen-peer-urls=https://172.30.77.11:2380
    - --initial-advertise-peer-urls=https://172.30.77.11:2380
    - --initial-cluster=cp-1=https://172.30.77.11:2380
    - --listen-metrics-urls=http://127.0.0.1:2381
    - --client-cert-auth=true
    - --trusted-ca-file=/etc/kubernetes/pki/etcd/ca.crt
    - --cert-file=/etc/kubernetes/pki/etcd/server.crt
    - --key-file=/etc/kubernetes/pki/etcd/server.key
    - --peer-client-cert-auth=true
    - --peer-trusted-ca-file=/etc/kubernetes/pki/etcd/ca.crt
    - --peer-cert-file=/etc/kubernetes/pki/etcd/peer.crt
    - --peer-key-file=/etc/kubernetes/pki/etcd/peer.key
    - --watch-progress-notify-interval=5s
    image: registry.k8s.io/etcd:3.6.5-0
    name: etcd
    resources:
      requests:
        cpu: 100m
        memory: 100Mi
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/lib/etcd
      name: bootlet-data
    - mountPath: /etc/kubernetes/pki/etcd
      name: bootlet-etcd
      readOnly: true
  enableServiceLinks: false
  hostNetwork: true
  priority: 2000001000
  priorityClassName: system-node-critical
  securityContext:
    seccompProfile:
      type: RuntimeDefault
  volumes:
  - hostPath:
      path: /var/lib/etcd
      type: DirectoryOrCreate
    name: bootlet-data
  - hostPath:
      path: /etc/kubernetes/pki/etcd
      type: Directory
    name: bootlet-etcd
status: {}
