// Package addon decides whether a change of kube-proxy or CoreDNS stays. It does no I/O.
//
// A change of an add-on's ConfigMap would show only when its pods next start, perhaps all at once after a power cut. So it is
// rolled out at once, as a change of the pod template is. If a new pod fails, both are put back to the last version that worked.
package addon

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const (
	// ConfigAnnotation, on the pod template, names the version of the ConfigMap that a rollout tries.
	ConfigAnnotation = "bootlet.io/tried-config"
	// ConfigExpectedAnnotation, on the pod template, is a copy of that ConfigMap's names.ExpectedFailuresAnnotation.
	ConfigExpectedAnnotation = "bootlet.io/config-expected-failures"
	// stalledAfter is how long a change may wait for a node that is away before an old pod is deleted to make room for it.
	stalledAfter = 15 * time.Second
	// creationTimeout is how long the API may refuse a new pod.
	creationTimeout = 30 * time.Second
)

// Version is one content of an add-on.
type Version struct {
	Template corev1.PodTemplateSpec `json:"template"`
	Config   map[string]string      `json:"config"`
}

func (v Version) equals(other Version) bool {
	return maps.Equal(v.Config, other.Config) && equality.Semantic.DeepEqual(v.Template, other.Template)
}

// Record is what the controller stores of an add-on, in names.AddonsConfigMap.
type Record struct {
	// Proven is the last version that rolled out.
	Proven *Version `json:"proven,omitempty"`
	// Undone is the last change that was undone, until another is proven.
	Undone *Undone `json:"undone,omitempty"`
}

// Undone is a change that has failed.
type Undone struct {
	Version
	At  time.Time `json:"at"`
	Why string    `json:"why"`
	// ConfigEditedAt is when the ConfigMap got the failed content. It is zero if only the pod template had changed.
	ConfigEditedAt time.Time `json:"configEditedAt,omitzero"`
}

// PodsToRestart returns the old pods that have started since the ConfigMap's edit, as after a reboot. They have read the failed
// content, and restoring the pod template does not replace them.
func (u Undone) PodsToRestart(pods []Pod) (restart []string) {
	for _, pod := range pods {
		if !u.ConfigEditedAt.IsZero() && !pod.Current && pod.StartedAt.After(u.ConfigEditedAt) {
			restart = append(restart, pod.Name)
		}
	}
	return restart
}

// ParseRecord returns an add-on's Record. It is empty if the ConfigMap has none that can be read.
func ParseRecord(configMap *corev1.ConfigMap, name string) (record Record) {
	if configMap == nil || json.Unmarshal([]byte(configMap.Data[name]), &record) != nil {
		return Record{}
	}
	return record
}

// Observation is the state of an add-on.
type Observation struct {
	Version
	// These are the ConfigMap's resource version, its names.ExpectedFailuresAnnotation, and the time of its last edit.
	ConfigVersion, ConfigExpected string
	ConfigEditedAt                time.Time
	// Observed says that the workload's controller has seen this template, and RolledOut that it counts every pod as new.
	Observed, RolledOut bool
	// RollsByNode says that the workload is a DaemonSet with rolling updates.
	RollsByNode bool
	// Pods leaves out those on a node that is away. Away says that there are such pods.
	Pods []Pod
	Away bool
	// Lacking is set while the workload's controller has not created a pod that it wants, and LackingFor is for how long.
	Lacking    bool
	LackingFor time.Duration
	// UnchangedFor is the time since the add-on changed, or the controller last acted on it.
	UnchangedFor time.Duration
}

// Action is what the controller does next.
type Action int

// The actions.
const (
	// Nothing means that the add-on is at its proven version. Wait means that a change is under way.
	Nothing Action = iota
	Wait
	// TryConfig sets ConfigAnnotation, which rolls the pods.
	TryConfig
	// ReplacePod deletes the old pod that Decision.Pod names.
	ReplacePod
	// Prove stores the Decision's Record. Undo also restores its proven version.
	Prove
	Undo
)

// Decision is the result of Decide.
type Decision struct {
	Action Action
	Record Record
	Pod    string
}

// Decide returns what to do about an add-on.
func Decide(record Record, o Observation, now time.Time) Decision {
	proven := record.Proven
	switch {
	case proven != nil && proven.equals(o.Version):
		return Decision{Action: Nothing}
	case record.isHalfUndone(o.Version):
		return Decision{Action: Undo, Record: record}
	case proven != nil && !maps.Equal(proven.Config, o.Config) && o.Template.Annotations[ConfigAnnotation] != o.ConfigVersion:
		return Decision{Action: TryConfig}
	// A change of the template alone must not be excused by the copy of an annotation that the user has removed.
	case proven != nil && o.Template.Annotations[ConfigExpectedAnnotation] != o.ConfigExpected:
		return Decision{Action: TryConfig}
	case !o.Observed:
		return Decision{Action: Wait}
	}
	old := slices.IndexFunc(o.Pods, func(p Pod) bool { return !p.Current })
	allWork := len(o.Pods) > 0 && !o.Lacking && !slices.ContainsFunc(o.Pods, func(p Pod) bool { return !p.Works })
	switch why := o.failure(); {
	case allWork && (o.RolledOut || old < 0):
		return Decision{Action: Prove, Record: Record{Proven: &o.Version}}
	case proven != nil && why != "":
		undone := Undone{Version: o.Version, At: now, Why: why}
		if !maps.Equal(proven.Config, o.Config) {
			undone.ConfigEditedAt = o.ConfigEditedAt
		}
		return Decision{Action: Undo, Record: Record{Proven: proven, Undone: &undone}}
	// A DaemonSet replaces no pod while one on a node that is away is unavailable.
	case proven != nil && o.RollsByNode && o.Away && allWork && o.UnchangedFor >= stalledAfter:
		return Decision{Action: ReplacePod, Pod: o.Pods[old].Name}
	}
	return Decision{Action: Wait}
}

// isHalfUndone reports whether an undo has restored the ConfigMap, and not yet the pod template.
func (r Record) isHalfUndone(now Version) bool {
	return r.Proven != nil && r.Undone != nil && !maps.Equal(r.Undone.Config, r.Proven.Config) &&
		now.equals(Version{Template: r.Undone.Template, Config: r.Proven.Config})
}

// failure returns why the present version has failed, or "".
func (o Observation) failure() string {
	for _, pod := range o.Pods {
		if pod.Current && pod.Failure != "" {
			return fmt.Sprintf("%.1000s", ui.SafeLine(fmt.Sprintf("pod %s on node %s: %s", pod.Name, pod.Node, pod.Failure)))
		}
	}
	if o.Lacking && o.LackingFor >= creationTimeout {
		return "the API refuses its new pod: see 'kubectl -n kube-system get events --field-selector reason=FailedCreate'"
	}
	return ""
}
