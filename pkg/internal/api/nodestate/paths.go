// Package nodestate describes a host under bootlet: where its files are, and its settings.
package nodestate

// Programs.
const (
	// BinDir holds bootlet-<digest>/bootlet for each version, and Binary, a relative symlink to one.
	InstallDir = "/opt/bootlet"
	BinDir     = InstallDir + "/bin"
	Binary     = BinDir + "/bootlet"
	CNIBinDir  = "/opt/cni/bin"
	CNIConfDir = "/etc/cni/net.d"
)

// bootlet's own state.
const (
	StateDir = "/var/lib/bootlet"
	// SpareDir mirrors what a node needs to come up, so that damage to StateDir costs nothing.
	SpareDir = InstallDir + "/spare"
	// AssetDir is where up renders unless told otherwise.
	AssetDir = StateDir + "/assets"
	// RecoveryJournal is the name of a state file that exists only while a recovery is unfinished.
	RecoveryJournal = "recovery.json"
	// DownloadDir holds downloads until they are whole.
	DownloadDir = StateDir + "/downloads"
	RunDir      = "/run/bootlet"
	// RehearsedDir remembers, until the next boot, which control-plane commands are known to work.
	RehearsedDir = RunDir + "/rehearsed"
	// KubeletCgroup holds whichever kubelet has the seat, in every hierarchy.
	KubeletCgroup = "bootlet-kubelet"
)

// Kubernetes' files, at kubeadm's paths.
const (
	KubernetesDir     = "/etc/kubernetes"
	PKIDir            = KubernetesDir + "/pki"
	CAFile            = PKIDir + "/ca.crt"
	StaticPodDir      = KubernetesDir + "/manifests"
	AdminKubeconfig   = KubernetesDir + "/admin.conf"
	KubeletKubeconfig = KubernetesDir + "/kubelet.conf"
	KubeletRoot       = "/var/lib/kubelet"
	KubeletPKIDir     = KubeletRoot + "/pki"
	KubeletClientCert = KubeletPKIDir + "/kubelet-client-current.pem"
	KubeletServerCert = KubeletPKIDir + "/kubelet-server-current.pem"
	EtcdManifest      = StaticPodDir + "/etcd.yaml"
	EtcdDataDir       = "/var/lib/etcd"
	EtcdMemberDir     = EtcdDataDir + "/member"
)

// Units.
const (
	KubeletUnit = "kubelet.service"
	AgentUnit   = "bootlet.service"
	ProxyUnit   = "bootlet-proxy.service"
)

// KubeletHealthz is where whichever kubelet has the seat answers.
const KubeletHealthz = "http://127.0.0.1:10248/healthz"

// ProxyAddress is where a node's own clients reach whichever API server is well.
const ProxyAddress = "127.0.0.1:6444"

// DepotPort is where a control-plane node hands its kubelets to the other nodes.
const DepotPort = 10271
