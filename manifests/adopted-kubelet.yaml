# What an adopted cluster's kubelet DaemonSet has beyond kubelet.yaml, as a merge patch.
metadata:
  labels:
    bootlet.io/adopted: "true"
spec:
  template:
    spec:
      # Nodes opt in one by one, and may set this label with their own credential.
      nodeSelector:
        bootlet.io/adopted: "true"
