# Its flags and files are in components.yaml.
apiVersion: v1
kind: Pod
metadata:
  name: etcd
  namespace: kube-system
  labels:
    component: etcd
spec:
  priorityClassName: system-node-critical
  hostNetwork: true
  enableServiceLinks: false
  securityContext:
    # Under SELinux, only this type may use the host's files.
    seLinuxOptions: {type: spc_t}
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: etcd
      image: {{ quote .Images.Etcd }}
      command: [etcd]
      resources:
        requests:
          cpu: 100m
          memory: 100Mi
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - {name: bootlet-data, mountPath: /var/lib/etcd}
  volumes:
    - name: bootlet-data
      hostPath: {path: /var/lib/etcd, type: DirectoryOrCreate}
