package drain

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Allow says which irreplaceable things a drain may delete: emptyDir data, and pods without a controller.
type Allow struct {
	// DeleteEmptyDirData lets a drain evict pods with emptyDir volumes.
	DeleteEmptyDirData bool `json:"deleteEmptyDirData,omitempty"`
	// DeleteBarePods lets a drain evict pods with no controller.
	DeleteBarePods bool `json:"deleteBarePods,omitempty"`
}

// Or returns an Allow that permits what either permits.
func (a Allow) Or(other Allow) Allow {
	return Allow{a.DeleteEmptyDirData || other.DeleteEmptyDirData, a.DeleteBarePods || other.DeleteBarePods}
}

// Plan is what a drain of one node would do to the pods that it has now.
type Plan struct {
	Node string `json:"node"`
	// Evictions counts the pods that would leave.
	Evictions int `json:"evictions"`
	// EmptyDirPods would lose their emptyDir data. BarePods have no controller that would replace them.
	EmptyDirPods PodNames `json:"emptyDirPods,omitzero"`
	BarePods     PodNames `json:"barePods,omitzero"`
}

// PodNames lists pods as namespace/name. In a plan that has been shortened, Names has fewer than Count.
type PodNames struct {
	Count int      `json:"count"`
	Names []string `json:"names,omitempty"`
}

func (n *PodNames) add(pod corev1.Pod) {
	n.Count++
	n.Names = append(n.Names, pod.Namespace+"/"+pod.Name)
}

func (n PodNames) String() string {
	switch more := n.Count - len(n.Names); more {
	case 0:
		return strings.Join(n.Names, ", ")
	case n.Count:
		return countPods(more)
	default:
		return fmt.Sprintf("%s and %d more", strings.Join(n.Names, ", "), more)
	}
}

func countPods(count int) string {
	if count == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", count)
}

// Evicts reports whether a drain evicts the pod. DaemonSet and mirror pods would only come straight back.
func Evicts(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return !metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) && (owner == nil || owner.Kind != "DaemonSet")
}

// PlanFor returns what a drain of a node with these pods would do, by the rules of `kubectl drain`.
func PlanFor(node string, pods []corev1.Pod) Plan {
	plan := Plan{Node: node}
	for _, pod := range pods {
		plan.Add(pod)
	}
	return plan
}

// Add counts one of the node's pods in the plan.
func (p *Plan) Add(pod corev1.Pod) {
	if !Evicts(pod) {
		return
	}
	p.Evictions++
	// A pod that has finished, or that someone has deleted already, has nothing left to lose.
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || pod.DeletionTimestamp != nil {
		return
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.EmptyDir != nil }) {
		p.EmptyDirPods.add(pod)
	}
	if metav1.GetControllerOf(&pod) == nil {
		p.BarePods.add(pod)
	}
}

// Lines returns a line that describes the drain, and one for each kind of irreplaceable thing that it deletes.
func (p Plan) Lines() []string {
	lines := []string{fmt.Sprintf("drain %s, which evicts %s", p.Node, countPods(p.Evictions))}
	if p.EmptyDirPods.Count > 0 {
		lines = append(lines, "  deletes the emptyDir data of "+p.EmptyDirPods.String())
	}
	if p.BarePods.Count > 0 {
		lines = append(lines, "  nothing will replace "+p.BarePods.String())
	}
	return lines
}

// ErrNotAllowed is wrapped by the errors of Check.
var ErrNotAllowed = errors.New("a drain would delete what cannot be made again") //nolint:gochecknoglobals // a sentinel

// Check returns an error if the plans delete more than is allowed. It names the pods, and the flags that would allow it.
func (a Allow) Check(plans ...Plan) error {
	var emptyDir, bare []string
	for _, plan := range plans {
		for _, pod := range plan.EmptyDirPods.Names {
			emptyDir = append(emptyDir, "pod "+pod+" on "+plan.Node+" has emptyDir data")
		}
		for _, pod := range plan.BarePods.Names {
			bare = append(bare, "pod "+pod+" on "+plan.Node+" has no controller")
		}
	}
	var lines, flags, fields []string
	if len(emptyDir) > 0 && !a.DeleteEmptyDirData {
		lines = ui.LimitLines(emptyDir)
		flags, fields = append(flags, "--delete-emptydir-data"), append(fields, "deleteEmptyDirData")
	}
	if len(bare) > 0 && !a.DeleteBarePods {
		lines = append(lines, ui.LimitLines(bare)...)
		flags, fields = append(flags, "--delete-bare-pods"), append(fields, "deleteBarePods")
	}
	if len(lines) == 0 {
		return nil
	}
	return hint.Errorf("%w\n%s", ErrNotAllowed, strings.Join(lines, "\n")).
		Fix("move or delete those pods, or allow it with %s (in YAML, %s)", strings.Join(flags, " and "), strings.Join(fields, " and "))
}
