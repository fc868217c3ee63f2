// Package v1alpha1 defines bootlet's API resources: Operation, a change to the whole cluster, and NodeStep, one node's part in it.
package v1alpha1

import (
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
)

// Operation is one change to the whole cluster. Users write and read it, so fields may only be added.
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
	// DryRun makes the Operation end once it is planned.
	DryRun bool `json:"dryRun,omitempty"`
}

// Job says what an Operation does. Exactly one field is set.
type Job struct {
	Upgrade           *Upgrade  `json:"upgrade,omitempty"`
	RenewCertificates *struct{} `json:"renewCertificates,omitempty"`
	RotateCA          *RotateCA `json:"rotateCA,omitempty"`
	Reboot            *Reboot   `json:"reboot,omitempty"`
	Bootlet           *Bootlet  `json:"bootlet,omitempty"`
}

// Equal reports whether the two jobs are equal as JSON, whatever their key order and white space.
func (j Job) Equal(other Job) bool {
	first, _ := json.Marshal(j) // a Job is nothing but JSON
	second, _ := json.Marshal(other)
	return jsonpatch.Equal(first, second)
}

// Controls pause, retry, skip or abort an Operation's steps. Steps are numbered from 1.
type Controls struct {
	Paused *bool `json:"paused,omitempty"`
	// StopAfter is the last step that may begin. Below 0 there is no such limit.
	StopAfter *int `json:"stopAfter,omitempty"`
	// Retry is increased to try a failed step again.
	Retry int   `json:"retry,omitempty"`
	Skip  []int `json:"skip,omitempty"`
	Abort bool  `json:"abort,omitempty"`
}

// Upgrade changes the version, the settings, or both.
type Upgrade struct {
	Version string `json:"version,omitempty"`
	// Via lists the releases to use for the intermediate minors, in place of the built-in ones.
	Via []string `json:"via,omitempty"`
	// ConfigSecret names the Secret of ConfigNamespace that holds a Cluster file.
	ConfigSecret string `json:"configSecret,omitempty"`
	// Config is that file, in memory. The API refuses it in a new Operation, and the controller moves it out of a stored one.
	Config json.RawMessage `json:"config,omitempty"`
	// Rule overrides the rollouts' drain settings, for this upgrade's kubelets alone.
	drain.Rule
	// Kubelets are binaries whose checksums are given here, and so are not looked up at the release site.
	Kubelets []Binary `json:"kubelets,omitempty"`
	// Bundles are the bundles that a control-plane node serves for this upgrade.
	Bundles []Binary `json:"bundles,omitempty"`
}

// Binary identifies a file by its checksum.
type Binary struct {
	Version string `json:"version,omitempty"`
	Arch    string `json:"arch"`
	SHA256  string `json:"sha256"`
	URL     string `json:"url,omitempty"`
}

// RotateCA replaces the cluster's CAs.
type RotateCA struct {
	// Force drops the old CAs even if a node still depends on them.
	Force bool `json:"force,omitempty"`
}

// Reboot restarts nodes, one at a time.
type Reboot struct {
	// Nodes lists the nodes to restart. If it is empty, all are restarted.
	Nodes        []string        `json:"nodes,omitempty"`
	DrainTimeout metav1.Duration `json:"drainTimeout,omitzero"`
	// AllowDowntime permits a reboot where the control plane is too small to stay available without the node.
	AllowDowntime bool `json:"allowDowntime,omitempty"`
	drain.Allow
}

// Bootlet replaces bootlet itself, with one build for each architecture.
type Bootlet struct {
	Builds []Binary `json:"builds"`
}

// Phase is the status of an Operation, and State the status of a step or of one node in a step.
type (
	Phase string
	State string
)

// The phases. A Failed Operation waits for a retry, a skip or an abort, and blocks the next one until then.
const (
	Queued    Phase = "Queued"
	Running   Phase = "Running"
	Paused    Phase = "Paused"
	Failed    Phase = "Failed"
	Succeeded Phase = "Succeeded"
	Aborted   Phase = "Aborted"
	// Planned ends a dry run, and Refused an Operation that could not be planned. Neither has changed anything.
	Planned Phase = "Planned"
	Refused Phase = "Refused"
)

// Ended reports whether the phase is one that an Operation never leaves.
func (p Phase) Ended() bool { return p == Succeeded || p == Aborted || p == Planned || p == Refused }

// The states.
const (
	StatePending State = "Pending"
	StateRunning State = "Running"
	StateDone    State = "Done"
	StateFailed  State = "Failed"
	StateSkipped State = "Skipped"
)

// Status is an Operation's plan and progress. The controller stores no other state for it.
type Status struct {
	Phase Phase `json:"phase,omitempty"`
	// Task summarizes the Job, and Progress counts the finished steps.
	Task     string `json:"task,omitempty"`
	Progress string `json:"progress,omitempty"`
	Message  string `json:"message,omitempty"`
	// PlanVersion is the plan format of the controller that made the plan.
	PlanVersion int `json:"planVersion,omitempty"`
	// ConfigDigest is the digest of the ConfigSecret for which the plan was made.
	ConfigDigest string `json:"configDigest,omitempty"`
	// Changes lists the changes to the cluster's settings, without the values of flags.
	Changes    []string           `json:"changes,omitempty"`
	Steps      []Step             `json:"steps,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ObservedGeneration and Retry are the Operation's generation and spec.retry, as the controller last read them.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Retry              int   `json:"retry,omitempty"`
	StepOutputs
}

// StepOutputs holds the values that one step produces for later ones.
type StepOutputs struct {
	Kubelets []Binary `json:"kubelets,omitempty"`
	// CA is the certificate of the cluster's new CA.
	CA string `json:"ca,omitempty"`
}

// Step is one Action, on some nodes or on one object.
type Step struct {
	Name   string `json:"name"`
	Action Action `json:"action"`
	// Version is the one that the cluster is moving to in this step.
	Version string  `json:"version,omitempty"`
	Object  *Object `json:"object,omitempty"`
	// Etcd says that a Configure step changes the node's etcd member.
	Etcd  bool           `json:"etcd,omitempty"`
	Nodes []NodeProgress `json:"nodes,omitempty"`
	// Drains are the step's drains, with the pods that the nodes had when the plan was made.
	Drains []drain.Plan `json:"drains,omitempty"`

	State      State       `json:"state"`
	Message    string      `json:"message,omitempty"`
	Attempt    int         `json:"attempt,omitempty"`
	StartedAt  metav1.Time `json:"startedAt,omitzero"`
	FinishedAt metav1.Time `json:"finishedAt,omitzero"`
}

// Object names a DaemonSet, a Deployment or a ConfigMap.
type Object struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// NodeProgress is the state of one node in a step.
type NodeProgress struct {
	Name    string `json:"name"`
	State   State  `json:"state"`
	Message string `json:"message,omitempty"`
}
