package kubeletconfig

const (
	reasonSameNode = "bootlet sets this, so that every kubelet on a host is the same node"
	reasonInsecure = "this would open the kubelet to others"
)

// reservedSetting is a kubelet setting that users may not change, by flag or by config.
type reservedSetting struct {
	// flag and field are its names on the command line and in the config. Either may be empty.
	flag, field string
	// allowedValue is the only value that users may give, if there is one.
	allowedValue string
	why          string
}

// reservedSettings lists the settings that bootlet relies on, or that keep the kubelet secure.
func reservedSettings() []reservedSetting {
	return []reservedSetting{
		{field: "apiVersion", allowedValue: "kubelet.config.k8s.io/v1beta1", why: "the kubelet reads no other"},
		{field: "kind", allowedValue: "KubeletConfiguration", why: "the kubelet reads no other"},

		{flag: "hostname-override", why: reasonSameNode},
		{flag: "node-ip", why: reasonSameNode},
		{flag: "kubeconfig", why: reasonSameNode},
		{flag: "bootstrap-kubeconfig", why: reasonSameNode},
		{flag: "config", why: reasonSameNode},
		{flag: "config-dir", why: reasonSameNode},
		{flag: "cert-dir", why: reasonSameNode},
		{flag: "root-dir", why: reasonSameNode},
		{flag: "lock-file", why: reasonSameNode},
		{flag: "exit-on-lock-contention", why: reasonSameNode},
		{flag: "pod-manifest-path", field: "staticPodPath", allowedValue: "/etc/kubernetes/manifests", why: reasonSameNode},
		{flag: "container-runtime-endpoint", field: "containerRuntimeEndpoint", why: reasonSameNode},
		{flag: "cgroup-driver", field: "cgroupDriver", why: "bootlet sets this to the container runtime's driver"},
		{flag: "cgroup-root", field: "cgroupRoot", why: reasonSameNode},
		{flag: "kubelet-cgroups", field: "kubeletCgroups", why: reasonSameNode},
		{flag: "healthz-bind-address", field: "healthzBindAddress", allowedValue: "127.0.0.1", why: reasonSameNode},
		{flag: "healthz-port", field: "healthzPort", allowedValue: "10248", why: reasonSameNode},

		{flag: "manifest-url", field: "staticPodURL", why: reasonInsecure},
		{flag: "manifest-url-header", field: "staticPodURLHeader", why: reasonInsecure},
		{flag: "anonymous-auth", field: "authentication.anonymous.enabled", allowedValue: "false", why: reasonInsecure},
		{flag: "client-ca-file", field: "authentication.x509.clientCAFile", allowedValue: "/etc/kubernetes/pki/ca.crt", why: reasonInsecure},
		{flag: "authorization-mode", field: "authorization.mode", allowedValue: "Webhook", why: reasonInsecure},
		{flag: "read-only-port", field: "readOnlyPort", allowedValue: "0", why: reasonInsecure},
	}
}

func (s reservedSetting) allows(value string) bool {
	return s.allowedValue != "" && value == s.allowedValue
}

func (s reservedSetting) problemMessage() string {
	if s.allowedValue != "" {
		return s.why + "; remove it, or set it to " + s.allowedValue
	}
	return s.why + "; remove it"
}
