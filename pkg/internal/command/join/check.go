package join

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// check settles who this node is, and whether the host can be that.
func (r *run) check(ctx context.Context, step *ui.Step) error {
	known := r.setup.Cluster.Node
	r.Sources.Base.Node = known
	if name := nodeOf(r.credential); name != "" && known.Name == "" {
		r.Sources.Base.Node.Name = name
	}
	cluster, err := r.Sources.Resolve()
	if err != nil {
		return err
	}
	role := preflight.ControlPlane
	var problems []error
	if r.ControlPlane {
		problems = append(problems, assetdir.CheckFiles(cluster, func(path string) bool { return r.installs(cluster, path) }))
	} else {
		role = preflight.Worker
		if known.Name == "" {
			problems = refusedLabels(cluster.Node.Labels)
		}
	}
	present, settingsErr := r.Node.Settings()
	_, checkpointErr := r.Node.ProvenKubeletsFile().Read()
	r.keepsSettings = r.setup.Phase == nodestate.Finished && settingsErr == nil && checkpointErr == nil
	problems = append(problems, r.refuseOtherIdentity(cluster.Node, present))
	if r.installed {
		problems = append(problems, r.refuseNodeChanges(cluster.Node, r.live))
	}
	if name := nodeOf(r.credential); r.CredentialsFile != "" && name != cluster.Node.Name {
		problems = append(problems, hint.Errorf("%s is for node %s, not %s", r.CredentialsFile, name, cluster.Node.Name).
			Fix("leave --node-name out, or make credentials for that name"))
	}
	err = r.Preflight(ctx, step, cluster, role, r.api.ca)
	return errors.Join(append(problems, err, r.checkBundle(ctx))...)
}

// installs reports whether a join of the control plane puts a file at that path.
func (r *run) installs(cluster config.Cluster, hostPath string) bool {
	below, inPKI := strings.CutPrefix(hostPath, nodestate.PKIDir+"/")
	return inPKI && r.keys[below] != nil || manifest.IsGenerated(cluster, hostPath)
}

// checkBundle asks a worker's bundle for the add-ons too: with no registry, its kubelet cannot pull them later.
func (r *run) checkBundle(ctx context.Context) error {
	b, images := r.FromBundle, manifest.Images(r.Cluster)
	if b != nil && !r.ControlPlane {
		b, images = b.ForWorker(), slices.DeleteFunc(images, bundle.ControlPlaneImage)
	}
	return r.UseBundle(ctx, b, images)
}

// refusedLabels finds those that the API would not let a node give itself.
func refusedLabels(labels map[string]string) (problems []error) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !config.KubeletMaySetLabel(key) {
			problems = append(problems, hint.Errorf("--node-label: a node may not give itself %s", key).
				Fix("leave it out, and set it with 'kubectl label node' afterwards"))
		}
	}
	return problems
}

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
		problems = append(problems, hint.Errorf("this host is already node %s", known.Name).
			Fix("leave --node-name out; to rename it, %s", rejoin))
	}
	if known.Name != "" && !slices.Equal(known.Addresses, wanted.Addresses) {
		problems = append(problems, hint.Errorf("this host is already node %s at %s", known.Name, strings.Join(known.Addresses, " and ")).
			Fix("leave --node-address out; to move it, use 'bootlet recover'"))
	}
	if r.keepsSettings && r.given("node.runtimeSocket") && wanted.RuntimeSocket != present.RuntimeSocket {
		problems = append(problems, hint.Errorf("this node's pods run on the runtime at %s", present.RuntimeSocket).
			Fix("leave --runtime-socket out; to change runtimes, %s", rejoin))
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
		problems = append(problems, hint.Errorf("--node-label: node %s has joined without %s=%s", live.Name, key, value).
			Fix("set it with 'kubectl label node %s --overwrite %s=%s'", live.Name, key, value))
	}
	for _, taint := range wanted.Taints {
		if hasTaint(earlier.Taints, taint) || hasTaint(live.Spec.Taints, taint) {
			continue
		}
		problems = append(problems, hint.Errorf("--node-taint: node %s has joined without %s", live.Name, taint.ToString()).
			Fix("set it with 'kubectl taint node %s --overwrite %s'", live.Name, taint.ToString()))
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
