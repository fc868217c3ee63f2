# The API servers do not publish their own addresses: one that stops would
# withdraw the address that it shares with its successor.
apiVersion: v1
kind: Endpoints
metadata:
  name: kubernetes
  namespace: default
  labels:
    endpointslice.kubernetes.io/skip-mirror: "true"
subsets:
  - addresses:
      - ip: {{ quote .AdvertiseAddress }}
    ports:
      - {name: https, port: 6443, protocol: TCP}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: kubernetes
  namespace: default
  labels:
    kubernetes.io/service-name: kubernetes
addressType: {{ .AddressFamily }}
endpoints:
  - addresses: [{{ quote .AdvertiseAddress }}]
    conditions:
      ready: true
ports:
  - {name: https, port: 6443, protocol: TCP}
