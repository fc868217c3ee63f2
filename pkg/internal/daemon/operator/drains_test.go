package operator

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const rolloutPath = "/api/v1/namespaces/kube-system/configmaps/" + names.RolloutConfigMap

func specOf(text string) v1alpha1.Spec { return convert[v1alpha1.Spec](json.RawMessage(text)) }

// addPod makes a pod with no controller if it is named "bare", and one with an emptyDir if it is named "cache".
func (c *cluster) addPod(name, node string) {
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}, Spec: corev1.PodSpec{NodeName: node}}
	if name != "bare" {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", UID: types.UID(name), Controller: new(true)}}
	}
	if name == "cache" {
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	c.patch(podsPath+"/"+name, pod)
}

func (c *cluster) hasPod(name string) bool { return read[*corev1.Pod](c.api, podsPath+"/"+name) != nil }

func (c *cluster) cordon(node string, by any) {
	c.patch(nodesPath+"/"+node, object{
		"metadata": object{"annotations": object{names.CordonAnnotation: by}}, "spec": object{"unschedulable": by != nil},
	})
}

func (c *cluster) text(name string) string {
	var text strings.Builder
	op := read[*v1alpha1.Operation](c.api, operationsPath+"/"+name)
	return testutil.Must(&text, op.WriteText(&text)).String()
}

func TestARebootDeletesOnlyWhatItIsAllowedTo(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		c.addPod("bare", "w-1")
		c.addPod("cache", "w-2")
		for name, want := range map[string]struct{ spec, pod, flag string }{
			"a": {`{"reboot": {"nodes": ["w-1", "w-2"], "deleteEmptyDirData": true}}`, "shop/bare on w-1", "--delete-bare-pods"},
			"b": {`{"reboot": {"nodes": ["w-1", "w-2"], "deleteBarePods": true}}`, "shop/cache on w-2", "--delete-emptydir-data"},
		} {
			c.create(name, specOf(want.spec))
			c.until("its end", func() bool { return c.status(name).Phase.Ended() })
			s := c.status(name)
			if s.Phase != v1alpha1.Refused || !strings.Contains(s.Message, want.pod) || !strings.Contains(s.Message, want.flag) {
				t.Fatalf("%s: %s: %s", want.spec, s.Phase, s.Message)
			}
		}
		c.wantTaken()

		c.create("c", specOf(`{"reboot": {"nodes": ["w-1", "w-2"], "deleteBarePods": true, "deleteEmptyDirData": true}}`))
		c.untilPhase("c", v1alpha1.Succeeded)
		record := c.text("c")
		if c.hasPod("bare") || c.hasPod("cache") ||
			!strings.Contains(record, "replace shop/bare") || !strings.Contains(record, "data of shop/cache") {
			t.Error(record)
		}
	})
}

func TestARebootWaitsForABarePodThatCameAfterItsPlan(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		c.create("op", specOf(`{"reboot": {"nodes": ["w-1"]}, "paused": true}`))
		c.untilPhase("op", v1alpha1.Paused)
		c.addPod("bare", "w-1")
		c.steer(v1alpha1.Controls{Paused: new(false)})
		c.until("the reason", func() bool {
			return strings.Contains(c.status("op").Steps[0].Message, "shop/bare on w-1 has no controller")
		})
		if text := c.text("op"); !c.hasPod("bare") || len(c.taken) > 0 || !strings.Contains(text, "shop/bare on w-1 has no controller") {
			t.Fatal(text, c.taken)
		}
		c.patch(podsPath+"/bare", object{"status": object{"phase": corev1.PodSucceeded}})
		c.untilPhase("op", v1alpha1.Succeeded)
	})
}

func TestARebootWaitsWhileARolloutOrARemovalHasANodeOut(t *testing.T) {
	for _, out := range []struct{ node, by string }{{"w-1", "kubelet-rollout"}, {"w-2", "kubelet-rollout"}, {"w-2", "node-remove"}} {
		simulate(t, false, func(t *testing.T, c *cluster) {
			c.cordon(out.node, out.by)
			c.create("op", rebootOf("w-1"))
			time.Sleep(2 * defaultDrainTimeout)
			if s := c.status("op"); c.order("w-1").ID != "" || s.Phase != v1alpha1.Running || !strings.Contains(s.Steps[0].Message, out.node) {
				t.Fatalf("with %v, w-1 is told %q: %s", out, c.order("w-1").Action, s.Steps[0].Message)
			}
			c.answers["w-1 Reboot"] = busy()
			c.cordon(out.node, nil)
			c.untilTaken("op: w-1 Reboot")
			if !c.node("w-1").Spec.Unschedulable {
				t.Errorf("after %v, w-1 reboots with no cordon", out)
			}
		})
	}
}

func TestAnUpgradeToANewMinorChecksAndShowsItsDrains(t *testing.T) {
	for name, test := range map[string]struct {
		fields   string
		settings object
		phase    v1alpha1.Phase
		says     string
		drains   int
	}{
		"by default":               {phase: v1alpha1.Refused, says: "pod shop/bare on w-1 has no controller"},
		"allowed":                  {fields: `, "deleteBarePods": true`, phase: v1alpha1.Planned, says: "replace shop/bare", drains: 3},
		"allowed by the ConfigMap": {settings: object{"deleteBarePods": "true"}, phase: v1alpha1.Planned, says: "replace shop/bare", drains: 3},
		"with no drain":            {fields: `, "drain": "never"`, phase: v1alpha1.Planned},
		"none in the ConfigMap":    {settings: object{"drain": "never"}, phase: v1alpha1.Planned},
		"over the ConfigMap":       {fields: `, "drain": "auto"`, settings: object{"drain": "never"}, phase: v1alpha1.Refused},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, false, func(t *testing.T, c *cluster) {
				c.addPod("bare", "w-1")
				c.patch(rolloutPath, object{"data": test.settings})
				c.create("op", specOf(`{"dryRun": true, "upgrade": {"version": "1.35.0"`+test.fields+`}}`))
				c.until("its end", func() bool { return c.status("op").Phase.Ended() })
				s, text := c.status("op"), c.text("op")
				if s.Phase != test.phase || !strings.Contains(text+s.Message, test.says) || strings.Count(text, ", which evicts") != test.drains {
					t.Error(text, s.Message)
				}
			})
		})
	}
}

func TestAnUpgradesDrainRuleHoldsForItsOwnKubeletAlone(t *testing.T) {
	simulate(t, false, func(t *testing.T, c *cluster) {
		c.create("op", specOf(`{"upgrade": {"version": "1.34.3", "drain": "always", "deleteBarePods": true,
			"kubelets": [{"version": "1.34.3", "arch": "amd64", "sha256": "pinned"}]}}`))
		key := func() string {
			return rollout.TemplateKey(read[*appsv1.DaemonSet](c.api, "/apis/apps/v1/namespaces/kube-system/daemonsets/kubelet"))
		}
		before := key()
		c.until("the kubelet to be pinned", func() bool { return key() != before })
		settings := rollout.ParseSettings(read[*corev1.ConfigMap](c.api, rolloutPath))
		if own := settings.DrainRule(key()); own.When != drain.Always || !own.DeleteBarePods || own.DeleteEmptyDirData {
			t.Errorf("its own rule is %+v", own)
		}
		if other := settings.DrainRule(before); other != (drain.Rule{When: drain.Auto}) {
			t.Errorf("another kubelet's rule is %+v", other)
		}
	})
}
