apiVersion: networking.k8s.io/v1
kind: IPAddress
metadata:
  name: 10.96.0.10
  labels: {ipaddress.kubernetes.io/ip-family: IPv4, ipaddress.kubernetes.io/managed-by: ipallocator.k8s.io}
spec:
  parentRef: {group: "", resource: services, namespace: kube-system, name: kube-dns}
