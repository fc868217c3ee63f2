apiVersion: bootlet.io/v1alpha1
kind: Cluster
etcd:
  external:
    endpoints: [https://127.0.0.1:12379]
    caFile: other/tls/etcd/ca.crt
    certFile: other/tls/apiserver-etcd-client.crt
    keyFile: other/tls/apiserver-etcd-client.key
