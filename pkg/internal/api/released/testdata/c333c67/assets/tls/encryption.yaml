apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- providers:
  - secretbox:
      keys:
      - name: key1
        secret: SSVivgPvSn16FHwpozzpsSK4mAkW/gIXJ8oXbyGxUTc=
  - identity: {}
  resources:
  - secrets
