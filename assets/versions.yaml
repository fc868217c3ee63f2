# The Kubernetes minors that bootlet supports, oldest first, and what it runs beside each.
default: 1.34.3
minors:
  - {minor: "1.32", etcd: 3.6.5-0, coreDNS: v1.12.1, pause: 3.10.1, cniPlugins: v1.9.1}
  - {minor: "1.33", etcd: 3.6.5-0, coreDNS: v1.12.1, pause: 3.10.1, cniPlugins: v1.9.1}
  - {minor: "1.34", etcd: 3.6.5-0, coreDNS: v1.12.1, pause: 3.10.1, cniPlugins: v1.9.1}
