apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: plain}
handler: runc
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: unkeepable, namespace: kube-system}
spec:
  selector: {matchLabels: {app: unkeepable}}
  template:
    metadata:
      labels: {app: unkeepable}
      annotations: {bootlet.io/checkpoint: "true"}
    spec:
      terminationGracePeriodSeconds: 0
      runtimeClassName: plain
      containers:
        - {name: unkeepable, image: "registry.lab.test/busybox:1", command: [sleep, "1000000"]}
---
# Outside kube-system the annotation means nothing.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: outsider, namespace: default}
spec:
  selector: {matchLabels: {app: outsider}}
  template:
    metadata:
      labels: {app: outsider}
      annotations: {bootlet.io/checkpoint: "true"}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - {name: outsider, image: "registry.lab.test/busybox:1", command: [sleep, "1000000"]}
