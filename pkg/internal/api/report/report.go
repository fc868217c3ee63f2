// Package report is what a node says of itself, to the API and to commands on its host.
package report

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// Node is one node's report. `bootlet status -o json` shows it, so its fields only grow.
type Node struct {
	Kubelet     Kubelet      `json:"kubelet"`
	Checkpoints []Checkpoint `json:"checkpoints"`
	// Certificates are those in the node's files, by path.
	Certificates []Certificate `json:"certificates,omitempty"`
	// Backups is set on a node that makes scheduled ones.
	Backups *Backups `json:"backups,omitempty"`
	// RuntimeDown says that the container runtime does not answer. It is asked only while the Node is not Ready.
	RuntimeDown bool `json:"runtimeDown,omitempty"`
}

// Certificate is one that a node holds, or an authority that it trusts.
type Certificate struct {
	Path      string    `json:"path"`
	NotAfter  time.Time `json:"notAfter"`
	Authority bool      `json:"authority,omitempty"`
	// Issuer is the key ID of the authority that signed it, in hex.
	Issuer string `json:"issuer,omitempty"`
	// WarnAfter is when it is late: a leaf should have been renewed, and an authority rotated.
	WarnAfter time.Time `json:"warnAfter"`
}

// Backups is the state of a node's scheduled backups.
type Backups struct {
	Directory string `json:"directory"`
	// Last is when the newest was made, and OverdueAfter when the next is late.
	Last         time.Time `json:"last,omitzero"`
	OverdueAfter time.Time `json:"overdueAfter"`
	Problem      string    `json:"problem,omitempty"`
}

// Who has the seat, or serves a checkpointed DaemonSet.
const (
	ByPod        = "pod"
	BySystem     = "system"
	ByCheckpoint = "checkpoint"
	ByNobody     = "none"
)

// Checkpoint is the state of one DaemonSet's checkpoint.
type Checkpoint struct {
	Name string `json:"name"`
	// Revision and Previous are controller-revision-hash labels. Both are empty until a pod is proven.
	Revision string `json:"revision,omitempty"`
	Previous string `json:"previous,omitempty"`
	// ServedBy is ByPod, ByCheckpoint or ByNobody.
	ServedBy string `json:"servedBy"`
	// Active means that the checkpoint's static pod is in place.
	Active bool `json:"active"`
	// Settled means that a proven pod serves, alone, and is checkpointed.
	Settled bool   `json:"settled"`
	Problem string `json:"problem,omitempty"`
}

// Checkpoint finds one by its DaemonSet's name.
func (n Node) Checkpoint(name string) Checkpoint {
	if i := slices.IndexFunc(n.Checkpoints, func(c Checkpoint) bool { return c.Name == name }); i >= 0 {
		return n.Checkpoints[i]
	}
	return Checkpoint{Name: name, ServedBy: ByNobody}
}

// Local is the report as the agent leaves it on its host. It is current only while Agent lives.
type Local struct {
	Node
	Agent linux.Process `json:"agent"`
}

// File holds this node's Local report.
func File(node nodestate.Node) statefile.File[Local] {
	return statefile.File[Local]{Dir: statefile.Dir{node.Path(nodestate.RunDir)}, Name: "report.json", Version: 1}
}

// Of reads what a Node says of itself. It is zero if that is nothing, or cannot be read.
func Of(object *corev1.Node) (own Node) {
	if json.Unmarshal([]byte(object.Annotations[names.StatusAnnotation]), &own) != nil {
		return Node{}
	}
	return own
}

// Kubelet is the state of a node's seat.
type Kubelet struct {
	// Seat is ByPod, BySystem or ByNobody.
	Seat     string `json:"seat"`
	Pod      string `json:"pod,omitempty"`
	Version  string `json:"version,omitempty"`
	Revision string `json:"revision,omitempty"`
	// Serving holds once the kubelet has answered /healthz; Proven, once a pod's is checkpointed.
	Serving bool `json:"serving"`
	Proven  bool `json:"proven"`
	// Reason and Message describe the last change of seat.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`

	// FallbackVersion is what the system kubelet runs; FallbackReady says that its runner is there.
	FallbackVersion string `json:"fallbackVersion,omitempty"`
	FallbackReady   bool   `json:"fallbackReady"`
	// PreviousVersion is what the system kubelet runs if FallbackVersion keeps failing.
	PreviousVersion string `json:"previousVersion,omitempty"`
	// The counts run from boot.
	Fallbacks   int `json:"fallbacks"`
	Quarantines int `json:"quarantines"`
	// Quarantined lists the pods that may not have the seat. Only the agent knows which still exist.
	Quarantined []string `json:"quarantined,omitempty"`
}
