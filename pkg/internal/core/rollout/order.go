// Package rollout decides how a change of kubelets moves through a cluster. It does no I/O.
//
// The controller puts an Order on each node's kubelet pod. The node checks it and reports its Progress,
// and tries it only once the Order is Permitted.
package rollout

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// Stage is how far the controller has let an Order come.
type Stage string

// The stages, in order.
const (
	Proposed  Stage = "Proposed"
	Draining  Stage = "Draining"
	Permitted Stage = "Permitted"
)

// Order is what a node should run beside its pod's binary and flags. Agents of other releases read it, so it only grows.
type Order struct {
	// Change names the Parts, and the retry.
	Change string `json:"change"`
	Retry  string `json:"retry,omitempty"`
	// Parts are the pod's template and the node's ConfigMaps, each as name@hash.
	Parts []string `json:"parts"`
	// Config is those ConfigMaps, merged. Invalid says why there is none.
	Config  json.RawMessage `json:"config,omitempty"`
	Invalid string          `json:"invalid,omitempty"`
	Stage   Stage           `json:"stage"`
	// Blocked says why the node could not be drained.
	Blocked string `json:"blocked,omitempty"`
	// BlockedUnder is the rule of that drain. Under another rule, it is tried again.
	BlockedUnder drain.Rule `json:"blockedUnder,omitzero"`
	// DrainWaitsFor says what holds up a drain that is running.
	DrainWaitsFor string `json:"drainWaitsFor,omitempty"`
}

// OrderOf is empty for a pod that has none.
func OrderOf(pod *corev1.Pod) Order {
	return decodeOrZero[Order](pod.Annotations[names.PermitAnnotation])
}

func decodeOrZero[T any](annotation string) T {
	var value, zero T
	if json.Unmarshal([]byte(annotation), &value) != nil {
		return zero
	}
	return value
}

// Progress is a node's answer to its Order, and evidence about that node only.
type Progress struct {
	Change string `json:"change"`
	// Fresh are the Order's parts that the node had not applied when it came.
	Fresh []string `json:"fresh,omitempty"`
	// Version is the kubelet's that the node would run.
	Version    string `json:"version,omitempty"`
	NeedsDrain bool   `json:"needsDrain,omitempty"`
	// Done says that the node's checkpoint is what the Order asks for; Tried, that it took a trial.
	Done  bool `json:"done,omitempty"`
	Tried bool `json:"tried,omitempty"`
	// Failure stands until the Change does not. With Done, it came soon after the trial.
	Failure string `json:"failure,omitempty"`
	// FailedBefore says that the Change before this one failed here.
	FailedBefore bool `json:"failedBefore,omitempty"`
	// HasDefaults says that the Change is answered with a config that keeps the kubelet's defaults. An earlier release's answer is not.
	HasDefaults bool `json:"hasDefaults,omitempty"`
	// Memory outlasts the Change, so that neither a deleted pod nor another edit lets a bad one walk on.
	Memory Memory `json:"memory,omitzero"`
}

// Memory is the last change that failed in or after its trial on a node. It holds until the next retry.
type Memory struct {
	Parts   []string `json:"parts"`
	Failure string   `json:"failure"`
	Retry   string   `json:"retry,omitempty"`
}

// bars reports whether a node that has these parts, and is yet to apply the fresh ones, would make the same change.
func (m Memory) bars(parts, fresh []string) bool {
	return sets.New(fresh...).HasAny(m.Parts...) && sets.New(parts...).Insert(fresh...).HasAll(m.Parts...)
}

// ProgressOf is empty for a Node that has reported none.
func ProgressOf(node *corev1.Node) Progress {
	return decodeOrZero[Progress](node.Annotations[names.RolloutAnnotation])
}

// Sources names the ConfigMaps among parts.
func Sources(parts []string) []string {
	var sources []string
	for _, part := range parts {
		if name, _, _ := strings.Cut(part, "@"); name != templatePart {
			sources = append(sources, name)
		}
	}
	return sources
}

// Fresh lists what differs from the applied parts. A ConfigMap that is gone is a part too.
func Fresh(wanted, applied []string) []string {
	fresh := slices.DeleteFunc(slices.Clone(wanted), func(part string) bool { return slices.Contains(applied, part) })
	for _, name := range Sources(applied) {
		if !slices.Contains(Sources(wanted), name) {
			fresh = append(fresh, name+absentPart)
		}
	}
	return fresh
}

const templatePart, absentPart = "template", "@none"

func part(name string, content []byte) string { return name + "@" + digest(content) }

func digest(content []byte) string { return fmt.Sprintf("%.5x", sha256.Sum256(content)) }

// Target is the one of a node's pods that its Order is for: its pool's before the cluster's, then the newest.
func Target(pods []*corev1.Pod) *corev1.Pod {
	active := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return SetOf(pod) == "" || pod.DeletionTimestamp != nil || hasTerminated(*pod)
	})
	if len(active) == 0 {
		return nil
	}
	ofPool := func(pod *corev1.Pod) bool { return strings.HasPrefix(SetOf(pod), names.PoolPrefix) }
	return slices.MaxFunc(active, func(a, b *corev1.Pod) int {
		return cmp.Or(falseFirst(ofPool(a), ofPool(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(generation(a), generation(b)), cmp.Compare(a.Name, b.Name))
	})
}

func hasTerminated(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// generation orders the pods of one second.
func generation(pod *corev1.Pod) int {
	number, _ := strconv.Atoi(pod.Labels["pod-template-generation"])
	return number
}

// SetOf names the kubelet DaemonSet that owns a pod, or none. A node cannot make such a pod: a mirror pod has no such owner.
func SetOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "DaemonSet" && names.IsKubelet(owner.Name) {
		return owner.Name
	}
	return ""
}
