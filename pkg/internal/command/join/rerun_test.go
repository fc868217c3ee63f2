package join

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func TestASecondJoinIgnoresNoFlag(t *testing.T) {
	taints := func(key string) []corev1.Taint {
		return []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
	}
	label := func(key, value string) func(*config.Node) {
		return func(n *config.Node) { n.Labels = map[string]string{key: value} }
	}
	first := config.Node{Name: "w-1", Addresses: []string{"192.0.2.5"}, Labels: map[string]string{"zone": "a"}, Taints: taints("first")}
	// An administrator has replaced the first run's label and taint.
	live := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "w-1", Labels: map[string]string{"rack": "7"}}, Spec: corev1.NodeSpec{Taints: taints("later")},
	}
	for name, c := range map[string]struct {
		change       func(*config.Node)
		unfinished   bool
		controlPlane bool
		advice       string
	}{
		"the same command":         {change: func(*config.Node) {}},
		"a label that is there":    {change: label("rack", "7")},
		"another label":            {change: label("zone", "b"), advice: "kubectl label node w-1 --overwrite zone=b"},
		"an empty label":           {change: label("gpu", ""), advice: "kubectl label node w-1 --overwrite gpu="},
		"a label never set":        {change: func(*config.Node) {}, unfinished: true, advice: "kubectl label"},
		"the control plane's":      {change: label("zone", "b"), controlPlane: true},
		"a taint that is there":    {change: func(n *config.Node) { n.Taints = taints("later") }},
		"another taint":            {change: func(n *config.Node) { n.Taints = taints("new") }, advice: "--overwrite new:NoSchedule"},
		"another address":          {change: func(n *config.Node) { n.Addresses = []string{"192.0.2.6"} }, advice: "bootlet recover"},
		"another name":             {change: func(n *config.Node) { n.Name = "w-2" }, advice: "bootlet node remove"},
		"another runtime's socket": {change: func(n *config.Node) { n.RuntimeSocket = "/run/other.sock" }, advice: "--runtime-socket"},
	} {
		r := &joiner{keepsSettings: true}
		r.setup = nodestate.SetupState{Phase: nodestate.Finished, Joined: true, Cluster: config.Cluster{Node: first}}
		if c.unfinished {
			r.setup.Phase = nodestate.Started
		}
		r.ControlPlane, r.Sources.Flags = c.controlPlane, []config.Setting{{Field: "node.labels"}, {Field: "node.runtimeSocket"}}
		wanted := first
		c.change(&wanted)
		err := errors.Join(r.refuseOtherIdentity(wanted, nodestate.Settings{}), r.refuseNodeChanges(wanted, live))
		if (err == nil) != (c.advice == "") || err != nil && !strings.Contains(err.Error(), c.advice) {
			t.Errorf("%s: got %v, want advice of %q", name, err, c.advice)
		}
	}
}
