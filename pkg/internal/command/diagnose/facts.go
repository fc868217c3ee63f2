package diagnose

import (
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/exemption"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
)

// Facts are what Examine needs. The zero value of each says that nothing is known to be wrong.
type Facts struct {
	// Cluster.Local is set only together with Host.
	Cluster status.Facts
	// NoKubeconfig says that Cluster.APIErr is about the way to the API, which was never asked.
	NoKubeconfig bool
	// Blank says that the API does not hold what every cluster of bootlet's holds.
	Blank      bool
	Requests   []certificatesv1.CertificateSigningRequest
	Operations []Operation
	// DownWebhooks refuse all that they match. RefusedPods has the API's refusal for each of bootlet's DaemonSets that lacks a pod.
	DownWebhooks []exemption.DownWebhook
	RefusedPods  []string
	// Host is nil off a node, and without root.
	Host      *Host
	Unchecked []string
}

// Operation is as much of one as tells whether it has failed.
type Operation struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Status struct {
		Phase   string `json:"phase"`
		Message string `json:"message"`
	} `json:"status"`
}

// Host is what a node shows without the API.
type Host struct {
	Setup
	Files
	Disks []Disk
	// Units holds the ActiveState of each that should run.
	Units      map[string]string
	SystemdErr error
	RuntimeErr error
	// Containers holds the newest of each name among the control plane's.
	Containers map[string]Container
	Etcd       Etcd
	Servers    []Server
}

// Setup is what a node is meant to be.
type Setup struct {
	Name, RuntimeSocket string
	// Phase is empty on an adopted node, and where the record is lost.
	Phase                  nodestate.Phase
	Joined, Adopted        bool
	ControlPlane, RunsEtcd bool
	// Recovering says that a recovery has not ended.
	Recovering  bool
	SettingsErr error
}

// Files is what a node's disk shows.
type Files struct {
	Certificates []Certificate
	// LostKeys cannot be made again. LostLeaves are what an authority signs.
	LostKeys, LostLeaves           []string
	EtcdManifestLost, EtcdDataLost bool
	LostCheckpoints                []string
	NewestBackup                   string
}

// Certificate is the time in which a file of certificates is of use.
type Certificate struct {
	Path                string
	NotBefore, NotAfter time.Time
	Authority           bool
}

// Disk is a filesystem that the node writes to, by the first of its directories that is on it.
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

// Etcd is what this node's member says of its health.
type Etcd struct {
	// Err says why there was no answer, and Reason why a member that answers is not well.
	Err    error
	Reason string
}

// Server is an API server, or the balancer before some. Err is nil if it is ready.
type Server struct {
	Address string
	Own     bool
	Err     error
}
