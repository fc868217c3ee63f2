# bootlet render replaces this file. Change the Cluster file instead, or add files of your own.
# The API servers do not publish their own addresses: one that stops would
# withdraw the address that it shares with its successor. The controller fills these in.
apiVersion: v1
kind: Endpoints
metadata:
  name: kubernetes
  namespace: default
  labels:
    endpointslice.kubernetes.io/skip-mirror: "true"
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: kubernetes
  namespace: default
  labels:
    kubernetes.io/service-name: kubernetes
addressType: IPv4
