package drain

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestPodsCountAsTheyDoForKubectl(t *testing.T) {
	type edit = func(*corev1.Pod)
	var (
		bare     = func(p *corev1.Pod) { p.OwnerReferences = nil }
		emptyDir = func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: "Memory"}}}}
		}
		in = func(phase corev1.PodPhase) edit { return func(p *corev1.Pod) { p.Status.Phase = phase } }
	)
	for name, c := range map[string]struct {
		edits     []edit
		evictions int
		needs     Allow
	}{
		"replicated":    {nil, 1, Allow{}},
		"emptyDir":      {[]edit{emptyDir}, 1, Allow{DeleteEmptyDirData: true}},
		"bare":          {[]edit{bare, in(corev1.PodPending)}, 1, Allow{DeleteBarePods: true}},
		"only an owner": {[]edit{func(p *corev1.Pod) { p.OwnerReferences[0].Controller = nil }}, 1, Allow{DeleteBarePods: true}},
		"both":          {[]edit{bare, emptyDir}, 1, Allow{true, true}},
		"succeeded":     {[]edit{bare, emptyDir, in(corev1.PodSucceeded)}, 1, Allow{}},
		"failed":        {[]edit{bare, emptyDir, in(corev1.PodFailed)}, 1, Allow{}},
		"deleted":       {[]edit{bare, emptyDir, func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }}, 1, Allow{}},
		"DaemonSet":     {[]edit{emptyDir, func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "DaemonSet" }}, 0, Allow{}},
		"mirror": {
			[]edit{bare, emptyDir, func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""} }}, 0, Allow{},
		},
	} {
		p := ownedPod("p")
		for _, edit := range c.edits {
			edit(p)
		}
		plan := PlanFor("w", []corev1.Pod{*p})
		for _, allow := range []Allow{{}, {true, false}, {false, true}, {true, true}} {
			if err := allow.Check(plan); plan.Evictions != c.evictions || (err == nil) != (allow.Or(c.needs) == allow) {
				t.Errorf("%s, with %+v: %+v: %v", name, allow, plan, err)
			}
		}
	}
}

func TestARefusalIsShortAndEndsWithTheFix(t *testing.T) {
	var plan Plan
	for i := range 1000 {
		plan.BarePods.add(*ownedPod(fmt.Sprint(i)))
	}
	const want = "and 990 more\nmove or delete those pods, or allow it with --delete-bare-pods (in YAML, deleteBarePods)"
	if err := (Allow{}).Check(plan); err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Error(err)
	}
}

func ownedPod(name string) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}, Spec: corev1.PodSpec{NodeName: "w"}}
	p.OwnerReferences = []metav1.OwnerReference{{Kind: "StatefulSet", UID: types.UID("owner of " + name), Controller: new(true)}}
	return p
}
