apiVersion: apps/v1
kind: DaemonSet
metadata: {name: workload}
spec:
  selector:
    matchLabels: {app: workload}
  template:
    metadata:
      labels: {app: workload}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: workload
          image: registry.lab.test/busybox:1
          command: [sh, -c, "trap exit TERM; sleep 1000000 & wait"]
