# This static pod checks what a workload needs. It requests nothing, so it fits on a node whose CPU and memory are all requested.
apiVersion: v1
kind: Pod
metadata:
  name: {{ quote .Name }}
  namespace: bootlet-probe
  uid: {{ quote .Name }}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  enableServiceLinks: false
  tolerations:
    - operator: Exists
  containers:
    - name: probe
      image: {{ quote .Image }}
      imagePullPolicy: IfNotPresent
      command: [/opt/bootlet/bin/bootlet, internal, probe]
      resources:
        requests: {cpu: "0", memory: "0"}
        limits: {cpu: "1", memory: 256Mi}
      securityContext:
        # Under SELinux, only this type may use the host's files.
        seLinuxOptions: {type: spc_t}
        runAsUser: 65535
        runAsGroup: 65535
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
        seccompProfile:
          type: RuntimeDefault
      volumeMounts:
        - {name: bootlet-bin, mountPath: /opt/bootlet/bin, readOnly: true}
        - {name: disk, mountPath: /probe/disk}
        - {name: memory, mountPath: /probe/memory}
        - {name: projected, mountPath: /probe/projected}
  volumes:
    - name: bootlet-bin
      hostPath: {path: /opt/bootlet/bin, type: Directory}
    - name: disk
      emptyDir: {}
    - name: memory
      emptyDir: {medium: Memory}
    - name: projected
      projected:
        sources:
          - downwardAPI:
              items:
                - {path: name, fieldRef: {fieldPath: metadata.name}}
