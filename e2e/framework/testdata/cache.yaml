# A pod with emptyDir data on the node NODE, and a budget that keeps it there.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      nodeSelector: {kubernetes.io/hostname: NODE}
      terminationGracePeriodSeconds: 1
      containers:
        - {name: web, image: "registry.lab.test/busybox:1", command: [httpd, -f], volumeMounts: [{name: data, mountPath: /data}]}
      volumes:
        - {name: data, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cache}
spec:
  maxUnavailable: 0
  selector:
    matchLabels: {app: cache}
