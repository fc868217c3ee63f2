apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  capacity: {storage: 1Mi}
  accessModes: [ReadWriteOnce]
  local: {path: /odd/place}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: disk}
spec:
  accessModes: [ReadWriteOnce]
  volumeName: disk
  resources: {requests: {storage: 1Mi}}
---
apiVersion: v1
kind: Pod
metadata: {name: disk}
spec:
  containers:
    - name: disk
      image: registry.lab.test/busybox:1
      command: [sleep, "1000000"]
      volumeMounts: [{name: disk, mountPath: /disk}]
  volumes:
    - name: disk
      persistentVolumeClaim: {claimName: disk}
