# A server on the control-plane node, and on each worker a client that reaches it by name, with a new connection each time.
apiVersion: v1
kind: Pod
metadata:
  name: steady-server
  labels: {app: steady-server}
spec:
  nodeSelector: {node-role.kubernetes.io/control-plane: ""}
  terminationGracePeriodSeconds: 0
  containers:
    - name: server
      image: registry.lab.test/busybox:1
      command: [sh, -c, "echo hello >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"]
---
apiVersion: v1
kind: Service
metadata: {name: steady}
spec:
  selector: {app: steady-server}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: steady-client}
spec:
  selector:
    matchLabels: {app: steady-client}
  template:
    metadata:
      labels: {app: steady-client}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]
      terminationGracePeriodSeconds: 0
      containers:
        - name: client
          image: registry.lab.test/busybox:1
          command:
            - sh
            - -c
            - while sleep 0.25; do echo "$(timeout 4 wget -qO- http://steady 2>&1 || date +%T)" | xargs >>/out/log; done
          volumeMounts: [{name: out, mountPath: /out}]
      volumes:
        - name: out
          hostPath: {path: /run/steady, type: DirectoryOrCreate}
