package join

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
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
		problems = append(problems, fmt.Errorf("%s is for node %s, not %s\nleave --node-name out, or make credentials for that name", r.CredentialsFile, name, cluster.Node.Name))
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
			problems = append(problems, fmt.Errorf("--node-label: a node may not give itself %s\nleave it out, and set it with 'kubectl label node' afterwards", key))
		}
	}
	return problems
}
