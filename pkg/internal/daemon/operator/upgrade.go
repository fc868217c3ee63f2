package operator

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/feature/kubeletadmin"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// fetch has the nodes download all that the remaining steps need. The control-plane nodes look up the kubelets'
// checksums for all nodes.
func (a *stepAttempt) fetch(ctx context.Context, step v1alpha1.Step) error {
	spec := a.stepSpec(v1alpha1.Fetch)
	if a.op.Spec.Bootlet != nil {
		return a.runOnNodes(ctx, spec, nodesOf(step)...)
	}
	job, err := a.resolveJob(ctx)
	if err != nil {
		return err
	}
	u := ptr.Deref(job.Upgrade, v1alpha1.Upgrade{})
	var facts operation.ClusterState
	err = a.until(ctx, "the cluster's settings", stepTimeout, func(ctx context.Context) (err error) {
		facts, err = a.readCluster(ctx)
		return err
	})
	if err != nil {
		return err
	}
	a.update(func() { a.addLearned(v1alpha1.StepOutputs{Kubelets: u.Kubelets}) })
	controlPlane := slices.ContainsFunc(facts.Nodes, func(n operation.Node) bool { return n.ControlPlane && n.Name == step.Nodes[0].Name })
	spec.Bundles, spec.Kubelets = u.Bundles, a.learned.Kubelets
	for _, later := range a.op.Status.Steps {
		if later.Action != v1alpha1.Record {
			continue
		}
		next, err := facts.Settings.SettingsFor(job, a.op.Status, later)
		if err != nil {
			return err
		}
		images := manifest.WorkerImages(next)
		if controlPlane {
			images = manifest.Images(next)
		}
		spec.Images = append(spec.Images, images...)
		spec.Runtime = &v1alpha1.Runtime{
			KubernetesVersion: next.KubernetesVersion, Checksums: next.ContainerRuntime.Checksums,
			ContainerdVersion: next.ContainerRuntime.ContainerdVersion, RuncVersion: next.ContainerRuntime.RuncVersion,
		}
		for _, n := range facts.Nodes {
			isWanted := func(k v1alpha1.Binary) bool { return k.Version == a.kubeletVersion(next) && k.Arch == n.Arch }
			if kubeletadmin.IsArch(n.Arch) && !slices.ContainsFunc(spec.Kubelets, isWanted) {
				spec.Kubelets = append(slices.Clone(spec.Kubelets), v1alpha1.Binary{Version: a.kubeletVersion(next), Arch: n.Arch})
			}
		}
	}
	spec.Images = slices.Compact(slices.Sorted(slices.Values(spec.Images)))
	return a.runOnNodes(ctx, spec, nodesOf(step)...)
}

// resolveJob returns the Operation's Job with its Cluster file. It fails if that file has changed since the plan was made.
func (a *stepAttempt) resolveJob(ctx context.Context) (job v1alpha1.Job, err error) {
	err = a.until(ctx, "the Cluster file", stepTimeout, func(ctx context.Context) (err error) {
		var digest string
		job, digest, err = a.withConfig(ctx, a.op.Spec.Job)
		if planned := a.op.Status.ConfigDigest; err == nil && planned != "" && digest != planned {
			secret := opclient.ConfigNamespace + "/" + a.op.Spec.Upgrade.ConfigSecret
			return wait.Permanent(hint.Errorf("the Secret %s has changed since the plan was made", secret).
				Fix("abort this Operation, and make another"))
		}
		return err
	})
	return job, err
}

// beginSettingsChange stores a step's settings as the unfinished change in the cluster's Secret, before
// anything is changed. It returns the applied and the next settings.
func (a *stepAttempt) beginSettingsChange(ctx context.Context, step v1alpha1.Step) (settings operation.Settings, err error) {
	job, err := a.resolveJob(ctx)
	if err != nil {
		return settings, err
	}
	err = a.editSettings(ctx, func(current operation.Settings) (operation.Settings, error) {
		next, err := current.SettingsFor(job, a.op.Status, step)
		settings = current.Begin(next)
		return settings, err
	})
	return settings, err
}

// editSettings applies edit to the Secret with the cluster's settings, and retries if the API fails.
func (a *stepAttempt) editSettings(ctx context.Context, edit func(operation.Settings) (operation.Settings, error)) error {
	return a.until(ctx, "the cluster's settings", stepTimeout, func(ctx context.Context) error {
		secret, settings, err := a.readSettings(ctx)
		if err != nil {
			return err
		}
		if settings, err = edit(settings); err != nil {
			return wait.Permanent(err)
		}
		if err := settings.WriteTo(secret); err != nil {
			return err
		}
		_, err = a.Client.CoreV1().Secrets(names.Namespace).Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
}

// configure has nodes apply the next settings, which they read from the cluster themselves. After a
// Record step, it marks those settings as applied.
func (a *stepAttempt) configure(ctx context.Context, step v1alpha1.Step) error {
	if _, err := a.beginSettingsChange(ctx, step); err != nil {
		return err
	}
	spec := a.stepSpec(step.Action)
	spec.Etcd, spec.Switched, spec.Bundles = step.Etcd, step.Switched, ptr.Deref(a.op.Spec.Upgrade, v1alpha1.Upgrade{}).Bundles
	spec.Certificates = slices.ContainsFunc(a.op.Status.Steps, func(s v1alpha1.Step) bool { return s.Action == v1alpha1.PublishEndpoint })
	if err := a.runOnNodes(ctx, spec, nodesOf(step)...); err != nil || step.Action != v1alpha1.Record {
		return err
	}
	return a.editSettings(ctx, func(s operation.Settings) (operation.Settings, error) {
		if a.op.Spec.Rollback != nil {
			return s.FinishRollback(a.op.Status.Undoes), nil
		}
		return s.Finish(string(a.op.UID)), nil
	})
}

// publishEndpoint writes the API's next URL to cluster-info, which joining hosts read.
func (a *stepAttempt) publishEndpoint(ctx context.Context, step v1alpha1.Step) error {
	settings, err := a.beginSettingsChange(ctx, step)
	if err != nil {
		return err
	}
	return a.editClusterInfo(ctx, func(cluster *clientcmdapi.Cluster) { cluster.Server = settings.Next().APIServerURL() })
}

// rollOut applies bootlet's changes to one object while keeping the user's, and waits until they have rolled out.
func (a *stepAttempt) rollOut(ctx context.Context, step v1alpha1.Step) error {
	settings, err := a.beginSettingsChange(ctx, step)
	if err != nil {
		return err
	}
	if step.Object.Kind != "ConfigMap" && !slices.Contains(names.ControlPlane(), step.Object.Name) {
		if err := a.fetchLate(ctx); err != nil {
			return err
		}
	}
	change := func(live []byte) ([]byte, error) {
		merged, err := settings.Merge(*step.Object, live, settings.Next())
		if err != nil || step.Action != v1alpha1.RollKubelets {
			return merged, err
		}
		return a.pinKubelet(merged, settings.Next())
	}
	if step.Action == v1alpha1.RollKubelets {
		if err := a.setDrainRule(ctx, *step.Object, step.Attempt > 0, change); err != nil {
			return err
		}
	}
	// If an add-on's change was undone, so was the earlier step that changed its ConfigMap.
	if name := step.Object.Name; step.Object.Kind != "ConfigMap" && (name == names.KubeProxy || name == names.CoreDNS) {
		config := v1alpha1.Object{Kind: "ConfigMap", Namespace: names.Namespace, Name: name}
		merge := func(live []byte) ([]byte, error) { return settings.Merge(config, live, settings.Next()) }
		if _, err := a.editObject(ctx, config, merge); err != nil {
			return err
		}
	}
	found, err := a.editObject(ctx, *step.Object, change)
	switch {
	case err != nil || !found:
		return err
	case step.Action == v1alpha1.RollKubelets:
		return a.waitForKubelets(ctx, step.Attempt > 0)
	}
	return a.waitForRollout(ctx, *step.Object, step.Attempt > 0)
}
