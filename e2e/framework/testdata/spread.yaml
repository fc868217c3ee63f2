# A pod on each node, and a budget that lets none of them go.
apiVersion: apps/v1
kind: Deployment
metadata: {name: spread}
spec:
  replicas: 3
  selector:
    matchLabels: {app: spread}
  template:
    metadata:
      labels: {app: spread}
    spec:
      terminationGracePeriodSeconds: 1
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {app: spread}
      containers:
        - {name: web, image: "registry.lab.test/busybox:1", command: [httpd, -f]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: unbroken}
spec:
  maxUnavailable: 0
  selector:
    matchLabels: {app: spread}
