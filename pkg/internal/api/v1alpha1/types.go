// Package v1alpha1 defines bootlet's API resources: Operation, a change to the whole cluster, and NodeStep, one node's part in it.
// Users and other releases read both, so fields may only be added.
//
// `make generate` writes manifests/operations.yaml from these types and their markers.
//
// +groupName=bootlet.io
// +kubebuilder:validation:Optional
package v1alpha1

import (
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
)

// Operation is one change to the whole cluster, which bootlet's controller carries out. Whoever may create one is root on every node.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Task,type=string,JSONPath=`.status.task`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Steps,type=string,JSONPath=`.status.progress`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Operation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	// +required
	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Spec is a Job, which never changes, and the Controls, which may.
//
// +kubebuilder:validation:XValidation:rule="[has(self.upgrade), has(self.renewCertificates), has(self.rotateCA), has(self.rotateKeys), has(self.reboot), has(self.bootlet), has(self.rollback)].exists_one(given, given)",message="give exactly one of upgrade, renewCertificates, rotateCA, rotateKeys, reboot, bootlet and rollback"
// +kubebuilder:validation:XValidation:rule="has(self.upgrade) == has(oldSelf.upgrade) && has(self.renewCertificates) == has(oldSelf.renewCertificates) && has(self.rotateCA) == has(oldSelf.rotateCA) && has(self.rotateKeys) == has(oldSelf.rotateKeys) && has(self.reboot) == has(oldSelf.reboot) && has(self.rollback) == has(oldSelf.rollback) && (has(self.dryRun) && self.dryRun) == (has(oldSelf.dryRun) && oldSelf.dryRun)",message="only paused, hold, stopAfter, retry, skip and abort may change; make a new Operation instead"
type Spec struct {
	Job      `json:",inline"`
	Controls `json:",inline"`
	// DryRun makes the Operation end once it is planned.
	DryRun bool `json:"dryRun,omitempty"`
}

// Job says what an Operation does. Exactly one field is set.
type Job struct {
	Upgrade           *Upgrade           `json:"upgrade,omitempty"`
	RenewCertificates *RenewCertificates `json:"renewCertificates,omitempty"`
	RotateCA          *RotateCA          `json:"rotateCA,omitempty"`
	RotateKeys        *RotateKeys        `json:"rotateKeys,omitempty"`
	Reboot            *Reboot            `json:"reboot,omitempty"`
	Bootlet           *Bootlet           `json:"bootlet,omitempty"`
	Rollback          *Rollback          `json:"rollback,omitempty"`
}

// Equal reports whether the two jobs are equal as JSON, whatever their key order and white space.
func (j Job) Equal(other Job) bool {
	first, _ := json.Marshal(j) // a Job is nothing but JSON
	second, _ := json.Marshal(other)
	return jsonpatch.Equal(first, second)
}

// DrainRule returns the drain settings of an upgrade or a rollback.
func (j Job) DrainRule() drain.Rule {
	if j.Upgrade != nil {
		return j.Upgrade.Rule
	}
	return ptr.Deref(j.Rollback, Rollback{}).Rule
}

// Controls pause, retry, skip or abort an Operation's steps. Steps are numbered from 1.
type Controls struct {
	// Paused keeps further steps from beginning.
	Paused *bool `json:"paused,omitempty"`
	// Hold keeps a step from beginning if there is no way back from it.
	Hold *bool `json:"hold,omitempty"`
	// StopAfter is the last step that may begin. Below 0 there is no such limit.
	// +kubebuilder:validation:Format=int32
	StopAfter *int `json:"stopAfter,omitempty"`
	// Retry is increased to try a failed step again.
	// +kubebuilder:validation:Format=int32
	// +kubebuilder:validation:Minimum=0
	Retry int `json:"retry,omitempty"`
	// Skip lists the numbers of the steps to leave undone.
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:Format=int32
	// +kubebuilder:validation:items:Minimum=1
	Skip []int `json:"skip,omitempty"`
	// Abort ends the Operation at its current step.
	Abort bool `json:"abort,omitempty"`
}

// Upgrade changes the version, the settings, or both.
//
// +kubebuilder:validation:XValidation:rule="has(self.version) || has(self.config) || has(self.configSecret)",message="give a version or a configSecret"
// +kubebuilder:validation:XValidation:rule="!has(self.config) || oldSelf.hasValue() && has(oldSelf.value().config)",optionalOldSelf=true,message="config would be stored unencrypted; put the Cluster file in a Secret of the namespace bootlet-operations, as cluster.yaml, and name that in configSecret"
// +kubebuilder:validation:XValidation:rule="self == oldSelf || has(oldSelf.config) && !has(self.config) && has(self.configSecret) && has(self.version) == has(oldSelf.version) && (!has(self.version) || self.version == oldSelf.version) && has(self.via) == has(oldSelf.via) && (!has(self.via) || self.via == oldSelf.via) && has(self.kubelets) == has(oldSelf.kubelets) && (!has(self.kubelets) || self.kubelets == oldSelf.kubelets) && has(self.bundles) == has(oldSelf.bundles) && (!has(self.bundles) || self.bundles == oldSelf.bundles) && !has(self.drain) && !has(self.deleteEmptyDirData) && !has(self.deleteBarePods)",message="only paused, hold, stopAfter, retry, skip and abort may change; make a new Operation instead"
type Upgrade struct {
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`
	Version string `json:"version,omitempty"`
	// Via lists the releases to use for the intermediate minors, in place of the built-in ones.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=64
	Via []string `json:"via,omitempty"`
	// ConfigSecret names a Secret in the namespace bootlet-operations that holds a Cluster file as cluster.yaml.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	ConfigSecret string `json:"configSecret,omitempty"`
	// Config is that file, in memory. The API refuses it in a new Operation, and the controller moves it out of a stored one.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:Type=object
	Config json.RawMessage `json:"config,omitempty"`
	// Rule overrides the rollouts' drain settings, for this upgrade's kubelets alone.
	drain.Rule `json:",inline"`
	// Kubelets are binaries whose checksums are given here, and so are not looked up at the release site.
	// +kubebuilder:validation:MaxItems=64
	Kubelets []Binary `json:"kubelets,omitempty"`
	// Bundles are the bundles that a control-plane node serves for this upgrade.
	// +kubebuilder:validation:MaxItems=64
	Bundles []Binary `json:"bundles,omitempty"`
}

// Binary identifies a file by its checksum.
type Binary struct {
	// +kubebuilder:validation:MaxLength=64
	Version string `json:"version,omitempty"`
	// +required
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:Pattern=`^[a-z][a-z0-9]+$`
	Arch string `json:"arch"`
	// +required
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	SHA256 string `json:"sha256"`
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://[^@]*$`
	URL string `json:"url,omitempty"`
}

// RenewCertificates reissues every leaf certificate.
type RenewCertificates struct{}

// RotateCA replaces the cluster's CAs.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="only paused, hold, stopAfter, retry, skip and abort may change; make a new Operation instead"
type RotateCA struct {
	// Force drops the old CAs even if a node still depends on them.
	Force bool `json:"force,omitempty"`
}

// RotateKeys replaces the key that encrypts Secrets, and the key that signs the tokens of ServiceAccounts.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="only paused, hold, stopAfter, retry, skip and abort may change; make a new Operation instead"
type RotateKeys struct {
	// Force drops the old keys even if a node is away, whose pods still have tokens of the old key.
	Force bool `json:"force,omitempty"`
}

// Rollback takes back an upgrade, a change of settings or a new bootlet. It ends that Operation if it is still active.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="only paused, hold, stopAfter, retry, skip and abort may change; make a new Operation instead"
type Rollback struct {
	// Operation names the one to take back. Without it, the cluster returns to the settings that were last recorded.
	// +kubebuilder:validation:MaxLength=253
	Operation string `json:"operation,omitempty"`
	// Rule overrides the rollouts' drain settings, for this rollback's kubelets alone.
	drain.Rule `json:",inline"`
}

// Reboot restarts nodes, one at a time.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="only paused, hold, stopAfter, retry, skip and abort may change; make a new Operation instead"
type Reboot struct {
	// Nodes lists the nodes to restart. If it is empty, all are restarted.
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=253
	Nodes []string `json:"nodes,omitempty"`
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:Pattern=`^(\d{1,5}(\.\d{1,9})?(ms|s|m|h))+$`
	DrainTimeout metav1.Duration `json:"drainTimeout,omitzero"`
	// AllowDowntime permits a reboot where the control plane is too small to stay available without the node.
	AllowDowntime bool `json:"allowDowntime,omitempty"`
	drain.Allow   `json:",inline"`
}

// Bootlet replaces bootlet itself, with one build for each architecture.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="only paused, hold, stopAfter, retry, skip and abort may change; make a new Operation instead"
type Bootlet struct {
	// +required
	// +kubebuilder:validation:MaxItems=64
	Builds []Binary `json:"builds"`
}

// Phase is the status of an Operation.
//
// +kubebuilder:validation:Enum=Queued;Running;Paused;Failed;Succeeded;Aborted;Planned;Refused
type Phase string

// State is the status of a step, or of one node in a step.
type State string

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
// The schema keeps unknown fields, since a newer controller may write more.
//
// +kubebuilder:pruning:PreserveUnknownFields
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
	Changes []string `json:"changes,omitempty"`
	// Warnings say what the Operation may break.
	Warnings []string `json:"warnings,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Steps []Step `json:"steps,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ObservedGeneration and Retry are the Operation's generation and spec.retry, as the controller last read them.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Retry              int   `json:"retry,omitempty"`
	StepOutputs        `json:",inline"`
	// Before is what a rollback of this upgrade needs to know of the cluster as it was.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Before *Baseline `json:"before,omitempty"`
	// Undoes, in a rollback, is the UID of the Operation whose recorded settings it takes back.
	Undoes string `json:"undoes,omitempty"`
	// TakenBackBy names the rollback that has ended this Operation.
	TakenBackBy string `json:"takenBackBy,omitempty"`
}

// Baseline describes a cluster before an upgrade.
type Baseline struct {
	// Kubelets are those that the kubelet DaemonSet pinned.
	Kubelets []Binary `json:"kubelets,omitempty"`
	// Passing names the checks that passed on every control-plane node, and the leaders that did all their work.
	Passing []string `json:"passing,omitempty"`
}

// StepOutputs holds the values that one step produces for later ones.
type StepOutputs struct {
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Kubelets []Binary `json:"kubelets,omitempty"`
	// CA is the certificate of the cluster's new CA.
	CA string `json:"ca,omitempty"`
	// KeyID identifies the new ServiceAccount key, as in the header of its tokens.
	KeyID string `json:"keyID,omitempty"`
}

// Step is one Action, on some nodes or on one object.
type Step struct {
	Name   string `json:"name"`
	Action Action `json:"action"`
	// Version is the one that the cluster is moving to in this step.
	Version string  `json:"version,omitempty"`
	Object  *Object `json:"object,omitempty"`
	// Etcd says that a Configure step changes the node's etcd member.
	Etcd bool `json:"etcd,omitempty"`
	// Emulates is the older minor as which the component behaves after this step, in the first half of an upgrade.
	Emulates string `json:"emulates,omitempty"`
	// Irreversible says that no rollback is possible once this step has begun.
	Irreversible bool `json:"irreversible,omitempty"`
	// Build is the bootlet that a rollback returns the step's node to.
	Build *Binary `json:"build,omitempty"`
	// Switched names kube-proxy or CoreDNS, if an ApplyAddons step adds or removes it.
	Switched []string       `json:"switched,omitempty"`
	Nodes    []NodeProgress `json:"nodes,omitempty"`
	// Drains are the step's drains, with the pods that the nodes had when the plan was made.
	Drains []drain.Plan `json:"drains,omitempty"`

	State      State       `json:"state"`
	Message    string      `json:"message,omitempty"`
	Attempt    int         `json:"attempt,omitempty"`
	StartedAt  metav1.Time `json:"startedAt,omitzero"`
	FinishedAt metav1.Time `json:"finishedAt,omitzero"`
	// RequiredChecks, while the step runs, are the health checks that passed before it and must pass after it.
	RequiredChecks []string `json:"requiredChecks,omitempty"`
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
