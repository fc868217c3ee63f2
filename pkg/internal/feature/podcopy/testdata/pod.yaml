# A DaemonSet pod as the API shows it, with all that a static pod may not have.
metadata:
  name: agent-abcde
  namespace: kube-system
  uid: uid-1
  resourceVersion: "7"
  labels: {k8s-app: agent}
  annotations: {bootlet.io/checkpoint: "true", example.com/kept: "yes"}
  ownerReferences:
    - {apiVersion: apps/v1, kind: DaemonSet, name: agent, uid: ds-1, controller: true}
spec:
  nodeName: node-1
  nodeSelector: {role: edge}
  serviceAccount: agent
  serviceAccountName: agent
  imagePullSecrets: [{name: registry}]
  readinessGates: [{conditionType: bootlet.io/proven}]
  ephemeralContainers: [{name: debug, image: debug}]
  initContainers:
    - name: init
      image: init:1
      volumeMounts: [{name: kube-api-access-abcde, mountPath: /token}]
  containers:
    - name: agent
      image: agent:1
      imagePullPolicy: Always
      args: [--url=$(URL), --pod=$(POD), --literal=$$(URL)]
      envFrom: [{prefix: CFG_, configMapRef: {name: settings}}]
      env:
        - {name: PASSWORD, valueFrom: {secretKeyRef: {name: keys, key: password}}}
        - {name: ABSENT, valueFrom: {configMapKeyRef: {name: settings, key: none, optional: true}}}
        - {name: HOST, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: URL, value: "$(PASSWORD)@$(HOST)/$(CFG_MODE)"}
      livenessProbe: {exec: {command: [check, $(CFG_MODE)]}}
      volumeMounts:
        - {name: keys, mountPath: /etc/keys}
        - {name: settings, mountPath: /etc/agent}
        - {name: scratch, mountPath: /etc/agent/cache/tmp}
        - {name: about, mountPath: /about}
        - {name: kube-api-access-abcde, mountPath: /token}
  volumes:
    - {name: keys, secret: {secretName: keys, items: [{key: key, path: tls/server.key, mode: 288}]}}
    - {name: settings, configMap: {name: settings}}
    - {name: about, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
    - {name: scratch, emptyDir: {}}
    - {name: unused, persistentVolumeClaim: {claimName: unused}}
    - name: kube-api-access-abcde
      projected:
        sources:
          - serviceAccountToken: {path: token}
          - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
