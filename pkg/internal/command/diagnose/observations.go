package diagnose

import (
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/exemption"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
)

// Observations are the input of Examine. The zero value of each field means that nothing is known to be wrong.
type Observations struct {
	// PodChecks are the results of a probe pod on this node.
	PodChecks checks.Results
	// Cluster.Local is set only together with Host.
	Cluster status.Observation
	// NoKubeconfig says that Cluster.APIErr is the error from loading a kubeconfig, and that no request was sent.
	NoKubeconfig bool
	// NoJoinConfigMap says that the API lacks the ConfigMap that every cluster made by bootlet has.
	NoJoinConfigMap bool
	Requests        []certificatesv1.CertificateSigningRequest
	Operations      []Operation
	// DownWebhooks refuse all that they match. RefusedPods has the API's refusal for each of bootlet's DaemonSets that lacks a pod.
	DownWebhooks []exemption.DownWebhook
	RefusedPods  []string
	// Host is nil off a node, and without root.
	Host      *Host
	Unchecked []string
}

// Operation holds the fields of an Operation that say whether it has failed.
type Operation struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Status struct {
		Phase   string `json:"phase"`
		Message string `json:"message"`
	} `json:"status"`
}

// Host is what can be observed on a node without the API.
type Host struct {
	Setup
	Files
	Disks []Disk
	// Units holds the ActiveState of each unit that should run.
	Units      map[string]string
	SystemdErr error
	RuntimeErr error
	// Containers holds the newest container of etcd and of the API server, by name.
	Containers map[string]Container
	Etcd       Etcd
	Servers    []Server
}

// Setup is a node's role and identity, as its stored state gives them.
type Setup struct {
	Name, RuntimeSocket string
	// Phase is empty on an adopted node, and if bootstrap.json is lost.
	Phase                  nodestate.Phase
	Joined, Adopted        bool
	ControlPlane, RunsEtcd bool
	// Recovering says that a recovery has not ended.
	Recovering  bool
	SettingsErr error
}

// Files is the state of a node's keys, certificates, checkpoints and etcd data.
type Files struct {
	Certificates []Certificate
	// LostKeys are missing or damaged files that cannot be made again. LostLeaves are those that a CA can reissue.
	LostKeys, LostLeaves           []string
	EtcdManifestLost, EtcdDataLost bool
	LostCheckpoints                []string
	NewestBackup                   string
}

// Certificate is the period in which a certificate file is valid.
type Certificate struct {
	Path                string
	NotBefore, NotAfter time.Time
	Authority           bool
}

// Disk is a filesystem that the node writes to. Path is the first of the node's directories that is on it.
type Disk struct {
	Path               string
	Free               uint64
	NoInodes, ReadOnly bool
}

// Container is a container, and how it ended if it has.
type Container struct {
	ID                string
	Exited            bool
	ExitCode, Attempt int
	LastLine          string
}

// Etcd is the result of the health check of this node's member.
type Etcd struct {
	// Err says why there was no answer, and Reason why a member that answers is unhealthy.
	Err    error
	Reason string
}

// Server is an API server, or a load balancer in front of some. Err is nil if it is ready.
type Server struct {
	Address string
	Own     bool
	Err     error
}
