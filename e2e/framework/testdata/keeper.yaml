apiVersion: v1
kind: Secret
metadata: {name: keeper, namespace: kube-system}
stringData: {key: s3cret-key, password: s3cret-$(word), unused: s3cret-unused}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: keeper, namespace: kube-system}
data: {colour: green, size: large}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: keeper, namespace: kube-system}
spec:
  selector: {matchLabels: {app: keeper}}
  template:
    metadata:
      labels: {app: keeper}
      annotations: {bootlet.io/checkpoint: "true"}
    spec:
      terminationGracePeriodSeconds: 0
      securityContext: {runAsUser: 1234, runAsGroup: 1234, fsGroup: 2345}
      containers:
        - name: keeper
          image: registry.lab.test/busybox:1
          command:
            - sh
            - -c
            - |
              [ ! -e /config/fatal ] || exit 1
              {
                id -u
                stat -Lc '%n %a %u:%g' /secret/tls/* /config/* /mixed/*
                grep . /secret/tls/* /config/* /mixed/* /fields/*
                echo "$PASSWORD $APP_size $COLOUR"
                [ -s /var/run/secrets/kubernetes.io/serviceaccount/token ] && echo token
              } >/tmp/sees 2>&1
              exec sleep 1000000
          envFrom:
            - {prefix: APP_, configMapRef: {name: keeper}}
          env:
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: keeper, key: password}}}
            - {name: COLOUR, valueFrom: {configMapKeyRef: {name: keeper, key: colour}}}
          volumeMounts:
            - {name: secret, mountPath: /secret}
            - {name: config, mountPath: /config}
            - {name: mixed, mountPath: /mixed}
            - {name: fields, mountPath: /fields}
      volumes:
        - name: secret
          secret:
            secretName: keeper
            items: [{key: key, path: tls/server.key, mode: 0400}]
        - name: config
          configMap: {name: keeper, defaultMode: 0444}
        - name: mixed
          projected:
            sources:
              - secret: {name: keeper, items: [{key: key, path: key}]}
              - configMap: {name: keeper, items: [{key: size, path: size}]}
        - name: fields
          downwardAPI:
            items: [{path: app, fieldRef: {fieldPath: "metadata.labels['app']"}}]
