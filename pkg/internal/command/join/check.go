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

// check resolves this node's settings, and reports every reason why the host cannot join with them.
func (j *joiner) check(ctx context.Context, step *ui.Step) error {
	known := j.setup.Cluster.Node
	j.Sources.Base.Node = known
	if name := nodeNameOf(j.credential); name != "" && known.Name == "" {
		j.Sources.Base.Node.Name = name
	}
	cluster, err := j.Sources.Resolve()
	if err != nil {
		return err
	}
	role := preflight.ControlPlane
	var problems []error
	if j.ControlPlane {
		problems = append(problems, assetdir.CheckFiles(cluster, func(path string) bool { return j.installsFile(cluster, path) }))
	} else {
		role = preflight.Worker
		if known.Name == "" {
			problems = refusedLabels(cluster.Node.Labels)
		}
	}
	present, settingsErr := j.Node.Settings()
	_, checkpointErr := j.Node.ProvenKubeletsFile().Read()
	j.keepsSettings = j.setup.Phase == nodestate.Finished && settingsErr == nil && checkpointErr == nil
	problems = append(problems, j.refuseOtherIdentity(cluster.Node, present))
	if j.enrolled {
		problems = append(problems, j.refuseNodeChanges(cluster.Node, j.nodeObject))
	}
	if name := nodeNameOf(j.credential); j.CredentialsFile != "" && name != cluster.Node.Name {
		problems = append(problems, hint.Errorf("%s is for node %s, not %s", j.CredentialsFile, name, cluster.Node.Name).
			Fix("leave --node-name out, or make credentials for that name"))
	}
	err = j.Preflight(ctx, step, cluster, role, j.api.ca)
	return errors.Join(append(problems, err, j.checkBundle(ctx))...)
}

// installsFile reports whether a join of the control plane puts a file at hostPath.
func (j *joiner) installsFile(cluster config.Cluster, hostPath string) bool {
	below, inPKI := strings.CutPrefix(hostPath, nodestate.PKIDir+"/")
	return inPKI && j.keys[below] != nil || manifest.IsGenerated(cluster, hostPath)
}

// checkBundle checks that the bundle has this node's images. A worker needs the add-ons' too, since it has no registry to pull from later.
func (j *joiner) checkBundle(ctx context.Context) error {
	offline, images := j.FromBundle, manifest.Images(j.Cluster)
	if offline != nil && !j.ControlPlane {
		offline, images = offline.ForWorker(), slices.DeleteFunc(images, bundle.IsControlPlaneImage)
	}
	return j.UseBundle(ctx, offline, images)
}

// refusedLabels returns an error for each label that the API would not let a node give itself.
func refusedLabels(labels map[string]string) (problems []error) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !config.KubeletMaySetLabel(key) {
			problems = append(problems, hint.Errorf("--node-label: a node may not give itself %s", key).
				Fix("leave it out, and set it with 'kubectl label node' afterwards"))
		}
	}
	return problems
}

// flagGiven reports whether a flag on the command line sets that field of the Cluster.
func (j *joiner) flagGiven(field string) bool {
	return slices.ContainsFunc(j.Sources.Flags, func(s config.Setting) bool { return s.Field == field })
}

// refuseOtherIdentity refuses to change the name, addresses or runtime of a host that is already a node. present are its settings, if any.
func (j *joiner) refuseOtherIdentity(wanted config.Node, present nodestate.Settings) error {
	const rejoin = "take it out with 'bootlet node remove', run 'bootlet reset', and join again"
	known := j.setup.Cluster.Node
	var problems []error
	if known.Name != "" && known.Name != wanted.Name {
		problems = append(problems, hint.Errorf("this host is already node %s", known.Name).
			Fix("leave --node-name out; to rename it, %s", rejoin))
	}
	if known.Name != "" && !slices.Equal(known.Addresses, wanted.Addresses) {
		problems = append(problems, hint.Errorf("this host is already node %s at %s", known.Name, strings.Join(known.Addresses, " and ")).
			Fix("leave --node-address out; to move it, use 'bootlet recover'"))
	}
	if j.keepsSettings && j.flagGiven("node.runtimeSocket") && wanted.RuntimeSocket != present.RuntimeSocket {
		problems = append(problems, hint.Errorf("this node's pods run on the runtime at %s", present.RuntimeSocket).
			Fix("leave --runtime-socket out; to change runtimes, %s", rejoin))
	}
	return errors.Join(problems...)
}

// refuseNodeChanges refuses the labels and taints that a second run would not put on the existing Node.
// Those that an earlier run has set pass, so that the same command still works after an administrator has changed them.
func (j *joiner) refuseNodeChanges(wanted config.Node, live *corev1.Node) error {
	if j.setup.Role() == nodestate.Blank {
		return nil
	}
	earlier := j.setup.Cluster.Node
	// A join of the control plane sets its labels last.
	if j.setup.Phase != nodestate.Finished {
		earlier.Labels = nil
	}
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(wanted.Labels)) {
		value := wanted.Labels[key]
		if j.ControlPlane || !j.flagGiven("node.labels") || hasLabel(earlier.Labels, key, value) || hasLabel(live.Labels, key, value) {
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
func (j *joiner) updateReleaseURLs(ctx context.Context) error {
	if j.flagGiven("cniReleaseURL") {
		j.setup.Cluster.CNIReleaseURL = j.Cluster.CNIReleaseURL
	}
	if !j.flagGiven("releaseURL") {
		return nil
	}
	j.setup.Cluster.ReleaseURL = j.Cluster.ReleaseURL
	settings, err := j.Node.Settings()
	if err != nil || settings.ReleaseURL == j.Cluster.ReleaseURL {
		return err
	}
	// A running agent would repair the file from the copy that it read at its start.
	if err := systemd.Stop(ctx, nodestate.AgentUnit); err != nil {
		return err
	}
	settings.ReleaseURL = j.Cluster.ReleaseURL
	return errors.Join(j.Node.SettingsFile().Write(settings), systemd.Start(context.WithoutCancel(ctx), nodestate.AgentUnit))
}
