// Package v1alpha1 is the Operation resource: what it asks for, the steps that takes, and how they follow each other.
// Only client.go, configsecret.go and follow.go do I/O.
package v1alpha1

import (
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
)

// Operation is one change to the whole cluster. Users write and read it, so its fields only grow.
type Operation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// Spec is a Job, which never changes, and the Controls, which may.
type Spec struct {
	Job
	Controls
	// DryRun ends with the plan.
	DryRun bool `json:"dryRun,omitempty"`
}

// Job has exactly one field set.
type Job struct {
	Upgrade           *Upgrade  `json:"upgrade,omitempty"`
	RenewCertificates *struct{} `json:"renewCertificates,omitempty"`
	RotateCA          *RotateCA `json:"rotateCA,omitempty"`
	Reboot            *Reboot   `json:"reboot,omitempty"`
	Bootlet           *Bootlet  `json:"bootlet,omitempty"`
}

// Same reports whether the two ask for one thing, however the API has spelled it.
func (j Job) Same(other Job) bool {
	first, _ := json.Marshal(j) // a Job is nothing but JSON
	second, _ := json.Marshal(other)
	return jsonpatch.Equal(first, second)
}

// Controls steer an Operation. Steps are numbered from 1.
type Controls struct {
	Paused *bool `json:"paused,omitempty"`
	// StopAfter is the last step that may begin. Below 0 there is no such limit.
	StopAfter *int `json:"stopAfter,omitempty"`
	// Retry is raised to try a failed step again.
	Retry int   `json:"retry,omitempty"`
	Skip  []int `json:"skip,omitempty"`
	Abort bool  `json:"abort,omitempty"`
}

// Upgrade changes the version, the settings, or both.
type Upgrade struct {
	Version string `json:"version,omitempty"`
	// Via names the releases of the minors on the way, where the built-in ones are not wanted.
	Via []string `json:"via,omitempty"`
	// ConfigSecret names the Secret of ConfigNamespace that holds a Cluster file.
	ConfigSecret string `json:"configSecret,omitempty"`
	// Config is that file, in memory. The API refuses it in a new Operation, and the controller moves it out of a stored one.
	Config json.RawMessage `json:"config,omitempty"`
	// DrainRule is laid over the rollouts' settings, for this upgrade's kubelets alone.
	drain.Rule
	// Kubelets are not looked up at the release site.
	Kubelets []Binary `json:"kubelets,omitempty"`
	// Bundles are on offer on a control-plane node.
	Bundles []Binary `json:"bundles,omitempty"`
}

// Binary names a file by its content.
type Binary struct {
	Version string `json:"version,omitempty"`
	Arch    string `json:"arch"`
	SHA256  string `json:"sha256"`
	URL     string `json:"url,omitempty"`
}

// RotateCA replaces the cluster's authorities.
type RotateCA struct {
	// Force drops the old ones while a node still depends on them.
	Force bool `json:"force,omitempty"`
}

// Reboot restarts nodes, one at a time.
type Reboot struct {
	// Nodes, if empty, are all.
	Nodes        []string        `json:"nodes,omitempty"`
	DrainTimeout metav1.Duration `json:"drainTimeout,omitzero"`
	// AllowDowntime is for a control plane that is too small to do without a node.
	AllowDowntime bool `json:"allowDowntime,omitempty"`
	drain.Allow
}

// Bootlet replaces bootlet itself, with one build for each architecture.
type Bootlet struct {
	Builds []Binary `json:"builds"`
}

// Phase is where an Operation stands, and State where a step, or a node in it, does.
type (
	Phase string
	State string
)

// The phases. A Failed one waits for a retry, a skip or an abort, and so holds up the next.
const (
	Queued    Phase = "Queued"
	Running   Phase = "Running"
	Paused    Phase = "Paused"
	Failed    Phase = "Failed"
	Succeeded Phase = "Succeeded"
	Aborted   Phase = "Aborted"
	// Planned ends a dry run, and Refused an Operation that has no plan. Neither has changed anything.
	Planned Phase = "Planned"
	Refused Phase = "Refused"
)

// Ended reports whether nothing more will happen.
func (p Phase) Ended() bool { return p == Succeeded || p == Aborted || p == Planned || p == Refused }

// The states.
const (
	StatePending State = "Pending"
	StateRunning State = "Running"
	StateDone    State = "Done"
	StateFailed  State = "Failed"
	StateSkipped State = "Skipped"
)

// Status is all that the controller remembers.
type Status struct {
	Phase Phase `json:"phase,omitempty"`
	// Task sums up the Job, and Progress counts the steps that are over.
	Task     string `json:"task,omitempty"`
	Progress string `json:"progress,omitempty"`
	Message  string `json:"message,omitempty"`
	// PlanVersion is that of the controller which has made the plan.
	PlanVersion int `json:"planVersion,omitempty"`
	// ConfigDigest is that of the ConfigSecret for which the plan was made.
	ConfigDigest string `json:"configDigest,omitempty"`
	// Changes are those to the cluster's settings, without the values of flags.
	Changes    []string           `json:"changes,omitempty"`
	Steps      []Step             `json:"steps,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ObservedGeneration and Retry are the spec's, as last seen.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Retry              int   `json:"retry,omitempty"`
	Learned
}

// Learned is what one step finds out for later ones.
type Learned struct {
	Kubelets []Binary `json:"kubelets,omitempty"`
	// CA is the certificate of the cluster's next authority.
	CA string `json:"ca,omitempty"`
}

// Step is one Action, on some nodes or on one object.
type Step struct {
	Name   string `json:"name"`
	Action Action `json:"action"`
	// Version is the one that the cluster is moving to in this step.
	Version string  `json:"version,omitempty"`
	Object  *Object `json:"object,omitempty"`
	// Etcd says that a Configure step changes the node's member.
	Etcd  bool           `json:"etcd,omitempty"`
	Nodes []NodeProgress `json:"nodes,omitempty"`
	// Drains are those of the step, with the pods that the nodes had when the plan was made.
	Drains []drain.Plan `json:"drains,omitempty"`

	State      State       `json:"state"`
	Message    string      `json:"message,omitempty"`
	Attempt    int         `json:"attempt,omitempty"`
	StartedAt  metav1.Time `json:"startedAt,omitzero"`
	FinishedAt metav1.Time `json:"finishedAt,omitzero"`
}

// Object is a DaemonSet, a Deployment or a ConfigMap.
type Object struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// NodeProgress is one node's part in a step.
type NodeProgress struct {
	Name    string `json:"name"`
	State   State  `json:"state"`
	Message string `json:"message,omitempty"`
}
