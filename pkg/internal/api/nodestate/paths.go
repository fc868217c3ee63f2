// Package nodestate describes a host under bootlet: where its files are, and the state that is stored in them.
package nodestate

// Programs.
const (
	// BinDir holds bootlet-<digest>/bootlet for each version, and Binary, a relative symlink to one.
	InstallDir = "/opt/bootlet"
	BinDir     = InstallDir + "/bin"
	Binary     = BinDir + "/bootlet"
	// Kubectl is where bootlet installs kubectl on a host that has none.
	Kubectl    = InstallDir + "/tools/bin/kubectl"
	CNIBinDir  = "/opt/cni/bin"
	CNIConfDir = "/etc/cni/net.d"
)

// bootlet's own state.
const (
	StateDir = "/var/lib/bootlet"
	// StateCopyDir holds a second copy of the state that a node needs to start, so that the node survives damage to StateDir.
	StateCopyDir = InstallDir + "/spare"
	// AssetDir is the default asset directory of `bootlet up`.
	AssetDir = StateDir + "/assets"
	// RecoveryJournal is the name of a state file that exists only while a recovery is unfinished.
	RecoveryJournal = "recovery.json"
	// DownloadDir holds downloads until they are complete.
	DownloadDir = StateDir + "/downloads"
	RunDir      = "/run/bootlet"
	// TestedCommandsDir records, until the next boot, which control-plane commands have passed their test start.
	TestedCommandsDir = RunDir + "/rehearsed"
	// KubeletCgroup holds whichever kubelet has the seat, in every hierarchy.
	KubeletCgroup = "bootlet-kubelet"
)

// Kubernetes' files, at kubeadm's paths.
const (
	KubernetesDir   = "/etc/kubernetes"
	PKIDir          = KubernetesDir + "/pki"
	CAFile          = PKIDir + "/ca.crt"
	StaticPodDir    = KubernetesDir + "/manifests"
	AdminKubeconfig = KubernetesDir + "/admin.conf"
	// SuperAdminKubeconfig is in system:masters, and so needs no role binding. A cluster with no profile has none.
	SuperAdminKubeconfig = KubernetesDir + "/super-admin.conf"
	KubeletKubeconfig    = KubernetesDir + "/kubelet.conf"
	// DrillDir exists while a backup is being proven. It is outside StateDir, since the host need not be a node.
	DrillDir          = "/var/lib/bootlet-drill"
	KubeletRoot       = "/var/lib/kubelet"
	KubeletPKIDir     = KubeletRoot + "/pki"
	KubeletClientCert = KubeletPKIDir + "/kubelet-client-current.pem"
	KubeletServerCert = KubeletPKIDir + "/kubelet-server-current.pem"
	EtcdManifest      = StaticPodDir + "/etcd.yaml"
	EtcdDataDir       = "/var/lib/etcd"
	EtcdMemberDir     = EtcdDataDir + "/member"
)

// The files that the control plane's flags and mounts name, beside its keys.
const (
	// ControlPlaneFilesDir is rewritten by bootlet.
	ControlPlaneFilesDir = KubernetesDir + "/bootlet"
	AuditLogDir          = "/var/log/bootlet"
	AuditLog             = AuditLogDir + "/audit.log"
)

// Units.
const (
	KubeletUnit = "kubelet.service"
	AgentUnit   = "bootlet.service"
	ProxyUnit   = "bootlet-proxy.service"
)

// KubeletHealthz is the health check of whichever kubelet has the seat.
const KubeletHealthz = "http://127.0.0.1:10248/healthz"

// ProxyAddress is where the API proxy listens. It forwards the node's own clients to a healthy API server.
const ProxyAddress = "127.0.0.1:6444"

// PeerPort is the port of the peer server, from which other nodes download a control-plane node's files.
const PeerPort = 10271

// TunnelPort is the UDP port of the pod network's VXLAN. It is not a standard one, so that another pod network can start beside it.
const TunnelPort = 10272
