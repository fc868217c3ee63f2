# A kubelet on trial must start this static pod. It needs no pod network, and takes no room.
apiVersion: v1
kind: Pod
metadata:
  name: {{ quote .Name }}
  namespace: kube-system
  uid: {{ quote .Name }}
spec:
  hostNetwork: true
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  enableServiceLinks: false
  tolerations:
    - operator: Exists
  containers:
    - name: canary
      image: {{ quote .Image }}
      imagePullPolicy: IfNotPresent
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
