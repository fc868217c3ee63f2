# The user's kubeProxy.config is merged over this.
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection:
  kubeconfig: /var/lib/kube-proxy/kubeconfig.conf
clusterCIDR: {{ quote .PodRanges }}
# Kubernetes is to change its default.
mode: iptables
# Zero leaves the host's settings alone. bootlet makes them when it sets the node up.
conntrack:
  maxPerCore: 0
  tcpEstablishedTimeout: 0s
  tcpCloseWaitTimeout: 0s
