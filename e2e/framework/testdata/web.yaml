apiVersion: v1
kind: Secret
metadata: {name: greeting}
stringData: {text: first}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  labels: {app: web}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: web
      image: registry.lab.test/busybox:1
      command: [sh, -c, "mkdir /www; echo hello >/www/index.html; echo serving; trap exit TERM; httpd -f -p 8080 -h /www & wait"]
      volumeMounts:
        - {name: greeting, mountPath: /greeting}
        - {name: greeting, mountPath: /first-greeting, subPath: text}
  volumes:
    - name: greeting
      secret: {secretName: greeting}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  ipFamilyPolicy: PreferDualStack
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Pod
metadata: {name: client}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: client
      image: registry.lab.test/busybox:1
      command: [sh, -c, "trap exit TERM; sleep 1000000 & wait"]
