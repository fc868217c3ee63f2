// Package rollout decides how a change of kubelets moves through a cluster. It does no I/O.
//
// The controller annotates each node's kubelet pod with a permit (Observe, Plan). The node's agent checks the change and
// reports its Progress, and starts the trial only once the permit's stage is Permitted. A change consists of parts: the
// pod's template and each of the node's kubelet ConfigMaps.
//
//	State      The node                                             Next
//	Checking   fetches and checks the new kubelet                   Waiting; Done if it runs that already
//	Waiting    waits for other nodes, or for a fix or a resume      Draining or Trying
//	Draining   is being drained                                     Trying; Waiting if the rollout is held up
//	Trying     runs the trial                                       Done
//	Done       has the change as its checkpoint                     Checking, at the next change
//	Failed     was refused the change, or failed at any step        Checking, at a retry or the next change
//	Away       has stopped reporting, or its runtime is down        any state, when it returns
//
// The files in testdata/traces show each rule.
package rollout

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// Stage says how far the controller allows a node to go with its change.
type Stage string

// The stages, in order.
const (
	Proposed  Stage = "Proposed"
	Draining  Stage = "Draining"
	Permitted Stage = "Permitted"
)

// Permit is the controller's annotation on a kubelet pod: the config to run with the pod's binary and flags, and whether the
// node may try it yet. Agents of other releases read it, so fields may only be added.
type Permit struct {
	// Change is a hash of Parts and Retry, which identifies the change.
	Change string `json:"change"`
	Retry  string `json:"retry,omitempty"`
	// Parts are the pod's template and the node's ConfigMaps, each as name@hash.
	Parts []string `json:"parts"`
	// Config is the merge of those ConfigMaps. Invalid says why they could not be merged.
	Config  json.RawMessage `json:"config,omitempty"`
	Invalid string          `json:"invalid,omitempty"`
	// Expected are the checks that the change is meant to fail.
	Expected []checks.Name `json:"expected,omitempty"`
	Stage    Stage         `json:"stage"`
	// Blocked says why the node could not be drained.
	Blocked string `json:"blocked,omitempty"`
	// BlockedUnder is the rule of the drain that failed. If the rule changes, the drain is tried again.
	BlockedUnder drain.Rule `json:"blockedUnder,omitzero"`
	// DrainWaitsFor says what holds up a drain that is running.
	DrainWaitsFor string `json:"drainWaitsFor,omitempty"`
}

// PermitOf returns the permit in a pod's annotation. It is empty if that is absent or unreadable.
func PermitOf(pod *corev1.Pod) Permit {
	return decodeOrZero[Permit](pod.Annotations[names.PermitAnnotation])
}

func decodeOrZero[T any](annotation string) T {
	var value, zero T
	if json.Unmarshal([]byte(annotation), &value) != nil {
		return zero
	}
	return value
}

// Progress is a node's report on its permit, in an annotation of its Node. It is trusted only about that node.
type Progress struct {
	Change string `json:"change"`
	// Unapplied are the permit's parts that the node had not applied when the permit arrived.
	Unapplied []string `json:"fresh,omitempty"`
	// Version is that of the kubelet which the node would run.
	Version    string `json:"version,omitempty"`
	NeedsDrain bool   `json:"needsDrain,omitempty"`
	// Done says that the node's checkpoint is what the permit asks for. Tried says that this took a trial.
	Done  bool `json:"done,omitempty"`
	Tried bool `json:"tried,omitempty"`
	// Failure says how the change failed, and stays until Change differs. If Done is set, it failed soon after its trial.
	Failure string `json:"failure,omitempty"`
	// WentBack says that the node has left the change in its probation. It tries it again only under a new permit, in its turn.
	WentBack bool `json:"wentBack,omitempty"`
	// FailedBefore says that the Change before this one failed here.
	FailedBefore bool `json:"failedBefore,omitempty"`
	// HasDefaults says that the node applies this change with the kubelet's defaults added to its config. Earlier releases did not.
	HasDefaults bool `json:"hasDefaults,omitempty"`
	// LastFailure is kept across changes, so deleting the pod or making another edit does not let the failed change reach more nodes.
	LastFailure FailedChange `json:"memory,omitzero"`
}

// FailedChange is the last change that failed on a node, in or soon after its trial. It counts until the next retry.
type FailedChange struct {
	Parts   []string `json:"parts"`
	Failure string   `json:"failure"`
	Retry   string   `json:"retry,omitempty"`
}

// blocks reports whether a node would repeat the failed change: it would have all of its parts, and has yet to apply at least one.
func (m FailedChange) blocks(parts, unapplied []string) bool {
	return sets.New(unapplied...).HasAny(m.Parts...) && sets.New(parts...).Insert(unapplied...).HasAll(m.Parts...)
}

// ProgressOf returns the Progress in a Node's annotation. It is empty if that is absent or unreadable.
func ProgressOf(node *corev1.Node) Progress {
	return decodeOrZero[Progress](node.Annotations[names.RolloutAnnotation])
}

// ConfigMapNames returns the names of the ConfigMaps among parts.
func ConfigMapNames(parts []string) []string {
	var sources []string
	for _, part := range parts {
		if name, _, _ := strings.Cut(part, "@"); name != templatePart {
			sources = append(sources, name)
		}
	}
	return sources
}

// Unapplied returns the wanted parts that are not applied, and a part "name@none" for each applied ConfigMap that is gone.
func Unapplied(wanted, applied []string) []string {
	unapplied := slices.DeleteFunc(slices.Clone(wanted), func(part string) bool { return slices.Contains(applied, part) })
	for _, name := range ConfigMapNames(applied) {
		if !slices.Contains(ConfigMapNames(wanted), name) {
			unapplied = append(unapplied, name+absentPart)
		}
	}
	return unapplied
}

const templatePart, absentPart = "template", "@none"

// partID returns "name@hash", which identifies one content of a pod template or ConfigMap.
func partID(name string, content []byte) string { return name + "@" + digest(content) }

func digest(content []byte) string { return fmt.Sprintf("%.5x", sha256.Sum256(content)) }
