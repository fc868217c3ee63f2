// Package report defines the status that each node publishes, in its Node's annotation and in a file on its host,
// and the results of the controller's leader probes.
package report

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// Node is the status that one node reports. `bootlet status -o json` shows it, so fields may only be added.
type Node struct {
	Kubelet     Kubelet      `json:"kubelet"`
	Checkpoints []Checkpoint `json:"checkpoints"`
	// Certificates are those in the node's files, by path.
	Certificates []Certificate `json:"certificates,omitempty"`
	// Backups is set on a node that makes scheduled ones.
	Backups *Backups `json:"backups,omitempty"`
	// Checks are the results of the host's checks. They are empty until those have run, and nil from a release that has none.
	Checks checks.Results `json:"checks,omitzero"`
	// CheckRequest is the last request for new results that the agent had seen when it began those checks.
	CheckRequest string `json:"checkRequest,omitempty"`
	// RuntimeDown says that the container runtime does not respond. It is checked only while the Node is not Ready.
	RuntimeDown bool `json:"runtimeDown,omitempty"`
	// Runtime is set if bootlet has installed the node's container runtime.
	Runtime *config.RuntimeVersions `json:"runtime,omitempty"`
	// SettingsDigest identifies the config.NodeSettings that the node has applied.
	SettingsDigest string `json:"settingsDigest,omitempty"`
	// Bootlet is set if the node runs a bootlet that it was upgraded to, and still has the one before.
	Bootlet BootletUpgrade `json:"bootlet,omitzero"`
}

// BootletUpgrade holds the SHA-256 of a node's bootlet before and after its last upgrade.
type BootletUpgrade struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Certificate describes a certificate that a node holds, or a CA that it trusts.
type Certificate struct {
	Path      string    `json:"path"`
	NotAfter  time.Time `json:"notAfter"`
	Authority bool      `json:"authority,omitempty"`
	// Issuer is the key ID of the authority that signed it, in hex.
	Issuer string `json:"issuer,omitempty"`
	// WarnAfter is the time by which a leaf should have been renewed, or a CA rotated.
	WarnAfter time.Time `json:"warnAfter"`
}

// Backups is the state of a node's scheduled backups.
type Backups struct {
	Directory string `json:"directory"`
	// Last is when the newest backup was made, and OverdueAfter when the next one counts as overdue.
	Last         time.Time `json:"last,omitzero"`
	OverdueAfter time.Time `json:"overdueAfter"`
	Problem      string    `json:"problem,omitempty"`
	// Uploads is set if the backups are copied to a bucket.
	Uploads *Uploads `json:"uploads,omitempty"`
}

// Uploads is the state of the copies of a node's scheduled backups in a bucket.
type Uploads struct {
	URL string `json:"url"`
	// Last is when the newest backup in the bucket was made, and OverdueAfter when the next one counts as overdue there.
	Last         time.Time `json:"last,omitzero"`
	OverdueAfter time.Time `json:"overdueAfter"`
	Problem      string    `json:"problem,omitempty"`
}

// IsFailing reports whether the last upload has failed, or the next one is late.
func (u Uploads) IsFailing(now time.Time) bool { return u.Problem != "" || now.After(u.OverdueAfter) }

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

// Checkpoint returns the checkpoint of the named DaemonSet. If the report has none, it is served by nobody.
func (n Node) Checkpoint(name string) Checkpoint {
	if i := slices.IndexFunc(n.Checkpoints, func(c Checkpoint) bool { return c.Name == name }); i >= 0 {
		return n.Checkpoints[i]
	}
	return Checkpoint{Name: name, ServedBy: ByNobody}
}

// Local is the report that the agent writes on its host. It is current only while the process Agent is alive.
type Local struct {
	Node
	Agent linux.Process `json:"agent"`
}

// File returns the state file that holds this node's Local report.
func File(node nodestate.Node) statefile.File[Local] {
	return statefile.File[Local]{Dir: statefile.Dir{node.Path(nodestate.RunDir)}, Name: "report.json", Version: 1}
}

// FromAnnotation returns the report in a Node's status annotation. It is the zero value if that is missing or cannot be read.
func FromAnnotation(object *corev1.Node) (own Node) {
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
	// Serving is true once the kubelet has answered /healthz, and Proven once a pod's kubelet is checkpointed.
	Serving bool `json:"serving"`
	Proven  bool `json:"proven"`
	// Reason and Message describe the last change of seat.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`

	// FallbackVersion is the system kubelet's version. FallbackReady says that its runner is running.
	FallbackVersion string `json:"fallbackVersion,omitempty"`
	FallbackReady   bool   `json:"fallbackReady"`
	// PreviousVersion is what the system kubelet runs if FallbackVersion keeps failing.
	PreviousVersion string `json:"previousVersion,omitempty"`
	// Fallbacks and Quarantines are counted since boot.
	Fallbacks   int `json:"fallbacks"`
	Quarantines int `json:"quarantines"`
	// Quarantined lists the pods that may not have the seat. Only the agent knows which still exist.
	Quarantined []string `json:"quarantined,omitempty"`
}
