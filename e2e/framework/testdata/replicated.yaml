# A Service with a replica on each node, and on each node a client that reaches it by name. Each reply adds a byte to the client's file.
apiVersion: v1
kind: Service
metadata: {name: replicated}
spec:
  selector: {app: server}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: server}
spec:
  selector:
    matchLabels: {app: server}
  template:
    metadata:
      labels: {app: server}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: server
          image: registry.lab.test/busybox:1
          command: [sh, -c, "echo >/dev/shm/index.html; exec httpd -f -p 8080 -h /dev/shm"]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: client}
spec:
  selector:
    matchLabels: {app: client}
  template:
    metadata:
      labels: {app: client}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: client
          image: registry.lab.test/busybox:1
          command: [sh, -c, "while sleep 0.5; do timeout 1 wget -qO- http://replicated >>/out/replies 2>/dev/null & done"]
          volumeMounts: [{name: out, mountPath: /out}]
      volumes:
        - name: out
          hostPath: {path: /run/replicated, type: DirectoryOrCreate}
