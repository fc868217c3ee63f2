package join

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
)

// given reports whether a flag sets that field of the Cluster.
func (r *run) given(field string) bool {
	return slices.ContainsFunc(r.Sources.Flags, func(s config.Setting) bool { return s.Field == field })
}

// refuseOtherIdentity refuses to make a host that is a node already into another. present are its settings, if it has any.
func (r *run) refuseOtherIdentity(wanted config.Node, present nodestate.Settings) error {
	const rejoin = "take it out with 'bootlet node remove', run 'bootlet reset', and join again"
	known := r.setup.Cluster.Node
	var problems []error
	if known.Name != "" && known.Name != wanted.Name {
		problems = append(problems, fmt.Errorf("this host is already node %s\nleave --node-name out; to rename it, %s", known.Name, rejoin))
	}
	if known.Name != "" && !slices.Equal(known.Addresses, wanted.Addresses) {
		problems = append(problems, fmt.Errorf("this host is already node %s at %s\nleave --node-address out; to move it, use 'bootlet recover'",
			known.Name, strings.Join(known.Addresses, " and ")))
	}
	if r.keepsSettings && r.given("node.runtimeSocket") && wanted.RuntimeSocket != present.RuntimeSocket {
		problems = append(problems, fmt.Errorf("this node's pods run on the runtime at %s\nleave --runtime-socket out; to change runtimes, %s",
			present.RuntimeSocket, rejoin))
	}
	return errors.Join(problems...)
}

// refuseNodeChanges refuses the labels and taints that a second run would not put on the existing Node.
// Those that an earlier run has set pass, so that the same command still works after an administrator has changed them.
func (r *run) refuseNodeChanges(wanted config.Node, live *corev1.Node) error {
	if r.setup.Role() == nodestate.Blank {
		return nil
	}
	earlier := r.setup.Cluster.Node
	// A join of the control plane sets its labels last.
	if r.setup.Phase != nodestate.Finished {
		earlier.Labels = nil
	}
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(wanted.Labels)) {
		value := wanted.Labels[key]
		if r.ControlPlane || !r.given("node.labels") || hasLabel(earlier.Labels, key, value) || hasLabel(live.Labels, key, value) {
			continue
		}
		problems = append(problems, fmt.Errorf("--node-label: node %s has joined without %s=%s\n"+
			"set it with 'kubectl label node %[1]s --overwrite %[2]s=%[3]s'", live.Name, key, value))
	}
	for _, taint := range wanted.Taints {
		if hasTaint(earlier.Taints, taint) || hasTaint(live.Spec.Taints, taint) {
			continue
		}
		problems = append(problems, fmt.Errorf("--node-taint: node %s has joined without %s\n"+
			"set it with 'kubectl taint node %[1]s --overwrite %[2]s'", live.Name, taint.ToString()))
	}
	return errors.Join(problems...)
}

func hasLabel(labels map[string]string, key, value string) bool {
	present, found := labels[key]
	return found && present == value
}

func hasTaint(taints []corev1.Taint, wanted corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&wanted) && t.Value == wanted.Value })
}

// updateReleaseURLs gives a node that keeps its settings the URLs on the command line, for its later downloads.
func (r *run) updateReleaseURLs(ctx context.Context) error {
	if r.given("cniReleaseURL") {
		r.setup.Cluster.CNIReleaseURL = r.Cluster.CNIReleaseURL
	}
	if !r.given("releaseURL") {
		return nil
	}
	r.setup.Cluster.ReleaseURL = r.Cluster.ReleaseURL
	settings, err := r.Node.Settings()
	if err != nil || settings.ReleaseURL == r.Cluster.ReleaseURL {
		return err
	}
	// The agent reads them once, and mends them from what it has read.
	if err := systemd.Stop(ctx, nodestate.AgentUnit); err != nil {
		return err
	}
	settings.ReleaseURL = r.Cluster.ReleaseURL
	return errors.Join(r.Node.SettingsFile().Write(settings), systemd.Start(context.WithoutCancel(ctx), nodestate.AgentUnit))
}
