# The cluster's settings, which each upgrade starts from. Components' flags may hold secrets.
apiVersion: v1
kind: Secret
metadata:
  name: bootlet-cluster
  namespace: kube-system
data:
  cluster.json: {{ quote .SettingsBase64 }}
