# The health URL, CPU request, mounts and flags of each control-plane component. Files and directories are mounted read-only.
# The requests are small: an old pod, a new one and a checkpoint must fit together on two cores.
kube-apiserver:
  health: https://127.0.0.1:6443/readyz
  cpu: 100m
  directories:
    - /etc/kubernetes/pki
{{- if .Profile }}
    - /etc/kubernetes/bootlet
  logs: /var/log/bootlet
  env: &hostCAs
    # The host's authorities add to the image's, for webhooks and identity providers.
    - {name: SSL_CERT_DIR, value: "/etc/ssl/certs:/etc/pki/tls/certs:/etc/kubernetes/bootlet/ca-certificates"}
{{- end }}
  flags:
    - --advertise-address=$(HOST_IP)
    - --secure-port=6443
    - --permit-port-sharing=true
    # Otherwise a stopping API server would remove the endpoint address that it shares with the pod that replaces it.
    - --endpoint-reconciler-type=none
    - --shutdown-delay-duration=15s
    - --shutdown-watch-termination-grace-period=1s
    - --allow-privileged=true
    - --authorization-mode=Node,RBAC
    - --enable-bootstrap-token-auth=true
    - --enable-admission-plugins=NodeRestriction{{ if .IsHardened }},DenyServiceExternalIPs{{ end }}
    - --encryption-provider-config=/etc/kubernetes/pki/encryption.yaml
    - --client-ca-file=/etc/kubernetes/pki/ca.crt
    - --tls-cert-file=/etc/kubernetes/pki/apiserver.crt
    - --tls-private-key-file=/etc/kubernetes/pki/apiserver.key
{{- with .Etcd.External }}
    - {{ quote (print "--etcd-servers=" $.ExternalEtcdServers) }}
    - --etcd-cafile=/etc/kubernetes/pki/external-etcd/ca.crt
    - --etcd-certfile=/etc/kubernetes/pki/external-etcd/client.crt
    - --etcd-keyfile=/etc/kubernetes/pki/external-etcd/client.key
{{- else }}
    - --etcd-servers=https://127.0.0.1:2379
    - --etcd-cafile=/etc/kubernetes/pki/etcd/ca.crt
    - --etcd-certfile=/etc/kubernetes/pki/apiserver-etcd-client.crt
    - --etcd-keyfile=/etc/kubernetes/pki/apiserver-etcd-client.key
{{- end }}
    - --kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt
    - --kubelet-client-certificate=/etc/kubernetes/pki/apiserver-kubelet-client.crt
    - --kubelet-client-key=/etc/kubernetes/pki/apiserver-kubelet-client.key
    - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
    - --proxy-client-cert-file=/etc/kubernetes/pki/front-proxy-client.crt
    - --proxy-client-key-file=/etc/kubernetes/pki/front-proxy-client.key
    - --requestheader-allowed-names=front-proxy-client
    - --requestheader-client-ca-file=/etc/kubernetes/pki/front-proxy-ca.crt
    - --requestheader-extra-headers-prefix=X-Remote-Extra-
    - --requestheader-group-headers=X-Remote-Group
    - --requestheader-username-headers=X-Remote-User
    - {{ quote (print "--service-account-issuer=https://kubernetes.default.svc." .Network.DNSDomain) }}
    - --service-account-key-file=/etc/kubernetes/pki/sa.pub
    - --service-account-signing-key-file=/etc/kubernetes/pki/sa.key
    - {{ quote (print "--service-cluster-ip-range=" .ServiceRanges) }}
{{- if .Profile }}
    - --profiling=false
    - --audit-policy-file=/etc/kubernetes/bootlet/audit-policy.yaml
{{- if not .HasOwnAuditLog }}
    - --audit-log-path=/var/log/bootlet/audit.log
    - --audit-log-maxage=30
    - --audit-log-maxbackup=10
    - --audit-log-maxsize=100
{{- end }}
{{- end }}
{{- if .IsHardened }}
    - --admission-control-config-file=/etc/kubernetes/bootlet/admission.yaml
    - --service-account-extend-token-expiration=false
    - {{ quote (print "--tls-cipher-suites=" .CipherSuites) }}
{{- end }}

kube-controller-manager:
  health: https://127.0.0.1:10257/healthz
  cpu: 50m
  files:
    - /etc/kubernetes/controller-manager.conf
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/pki/ca-signer.crt
    - /etc/kubernetes/pki/ca.key
    - /etc/kubernetes/pki/sa.key
{{- if .Profile }}
  directories:
    - /etc/kubernetes/bootlet
  env: *hostCAs
{{- end }}
  flags:
    - --bind-address=127.0.0.1
    - --permit-port-sharing=true
    - --kubeconfig=/etc/kubernetes/controller-manager.conf
    - --authentication-kubeconfig=/etc/kubernetes/controller-manager.conf
    - --authorization-kubeconfig=/etc/kubernetes/controller-manager.conf
    # With its client CA in a file, it starts while the API is still down.
    - --authentication-skip-lookup=true
    - --client-ca-file=/etc/kubernetes/pki/ca.crt
    - {{ quote (print "--cluster-name=" .Name) }}
    - --allocate-node-cidrs=true
    - {{ quote (print "--cluster-cidr=" .PodRanges) }}
    - {{ quote (print "--service-cluster-ip-range=" .ServiceRanges) }}
    # The controller manager refuses a file of several certificates here, and ca.crt has several during a CA rotation.
    - --cluster-signing-cert-file=/etc/kubernetes/pki/ca-signer.crt
    - --cluster-signing-key-file=/etc/kubernetes/pki/ca.key
    - --root-ca-file=/etc/kubernetes/pki/ca.crt
    - --service-account-private-key-file=/etc/kubernetes/pki/sa.key
    - --controllers=*,bootstrap-signer-controller,token-cleaner-controller
    - --use-service-account-credentials=true
    # At the default rate it takes seconds to fetch its controllers' credentials.
    - --kube-api-qps=100
    - --kube-api-burst=200
{{- if .Profile }}
    - --profiling=false
{{- end }}
{{- if .IsHardened }}
    - --terminated-pod-gc-threshold=1000
{{- end }}
  temporaryFlags: &eager
    # In a recovery, the temporary pod then quickly takes over the Lease of the lost leader.
    - --leader-elect-retry-period=250ms
    # Nothing probes the temporary pod, and making a key to serve with would delay its start.
    - --secure-port=0

kube-scheduler:
  health: https://127.0.0.1:10259/healthz
  cpu: 25m
  files:
    - /etc/kubernetes/scheduler.conf
    - /etc/kubernetes/pki/ca.crt
  flags:
    - --bind-address=127.0.0.1
    - --permit-port-sharing=true
    - --kubeconfig=/etc/kubernetes/scheduler.conf
    - --authentication-kubeconfig=/etc/kubernetes/scheduler.conf
    - --authorization-kubeconfig=/etc/kubernetes/scheduler.conf
    - --authentication-skip-lookup=true
    - --client-ca-file=/etc/kubernetes/pki/ca.crt
{{- if .Profile }}
    - --profiling=false
{{- end }}
  temporaryFlags: *eager

etcd:
  # etcd reads its certificates at each handshake. The directory is mounted, since a mounted file would never show a renewed one.
  directories:
    - /etc/kubernetes/pki/etcd
  flags:
    - {{ quote (print "--name=" .Node.Name) }}
    - --data-dir=/var/lib/etcd
    - {{ quote (print "--listen-client-urls=https://127.0.0.1:2379," (.NodeURL "2379")) }}
    - {{ quote (print "--advertise-client-urls=" (.NodeURL "2379")) }}
    - {{ quote (print "--listen-peer-urls=" (.NodeURL "2380")) }}
    - {{ quote (print "--initial-advertise-peer-urls=" (.NodeURL "2380")) }}
    - {{ quote (print "--initial-cluster=" .Node.Name "=" (.NodeURL "2380")) }}
    - --listen-metrics-urls=http://127.0.0.1:2381
    - --client-cert-auth=true
    - --trusted-ca-file=/etc/kubernetes/pki/etcd/ca.crt
    - --cert-file=/etc/kubernetes/pki/etcd/server.crt
    - --key-file=/etc/kubernetes/pki/etcd/server.key
    - --peer-client-cert-auth=true
    - --peer-trusted-ca-file=/etc/kubernetes/pki/etcd/ca.crt
    - --peer-cert-file=/etc/kubernetes/pki/etcd/peer.crt
    - --peer-key-file=/etc/kubernetes/pki/etcd/peer.key
    - --{{ if .HasEtcd35 }}experimental-{{ end }}watch-progress-notify-interval=5s
