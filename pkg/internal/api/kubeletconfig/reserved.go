package kubeletconfig

const (
	sameNode = "bootlet sets this, so that every kubelet on a host is the same node"
	opensUp  = "this would open the kubelet to others"
)

// setting is one thing that users may not change, by flag or by config.
type setting struct {
	// flag and field are its two spellings. Either may be missing.
	flag, field string
	// harmless is the one value that may be repeated, if there is one.
	harmless string
	why      string
}

func reserved() []setting {
	return []setting{
		{field: "apiVersion", harmless: "kubelet.config.k8s.io/v1beta1", why: "the kubelet reads no other"},
		{field: "kind", harmless: "KubeletConfiguration", why: "the kubelet reads no other"},

		{flag: "hostname-override", why: sameNode},
		{flag: "node-ip", why: sameNode},
		{flag: "kubeconfig", why: sameNode},
		{flag: "bootstrap-kubeconfig", why: sameNode},
		{flag: "config", why: sameNode},
		{flag: "config-dir", why: sameNode},
		{flag: "cert-dir", why: sameNode},
		{flag: "root-dir", why: sameNode},
		{flag: "lock-file", why: sameNode},
		{flag: "exit-on-lock-contention", why: sameNode},
		{flag: "pod-manifest-path", field: "staticPodPath", harmless: "/etc/kubernetes/manifests", why: sameNode},
		{flag: "container-runtime-endpoint", field: "containerRuntimeEndpoint", why: sameNode},
		{flag: "cgroup-driver", field: "cgroupDriver", why: "bootlet sets this to the container runtime's driver"},
		{flag: "cgroup-root", field: "cgroupRoot", why: sameNode},
		{flag: "kubelet-cgroups", field: "kubeletCgroups", why: sameNode},
		{flag: "healthz-bind-address", field: "healthzBindAddress", harmless: "127.0.0.1", why: sameNode},
		{flag: "healthz-port", field: "healthzPort", harmless: "10248", why: sameNode},

		{flag: "manifest-url", field: "staticPodURL", why: opensUp},
		{flag: "manifest-url-header", field: "staticPodURLHeader", why: opensUp},
		{flag: "anonymous-auth", field: "authentication.anonymous.enabled", harmless: "false", why: opensUp},
		{flag: "client-ca-file", field: "authentication.x509.clientCAFile", harmless: "/etc/kubernetes/pki/ca.crt", why: opensUp},
		{flag: "authorization-mode", field: "authorization.mode", harmless: "Webhook", why: opensUp},
		{flag: "read-only-port", field: "readOnlyPort", harmless: "0", why: opensUp},
	}
}

func (s setting) allows(value string) bool { return s.harmless != "" && value == s.harmless }

func (s setting) refusal() string {
	if s.harmless != "" {
		return s.why + "; remove it, or set it to " + s.harmless
	}
	return s.why + "; remove it"
}
