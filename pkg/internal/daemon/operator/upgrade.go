package operator

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/feature/kubeletadmin"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// fetch has the nodes get all that the remaining steps need. The control plane looks the kubelets' checksums up for all.
func (a *attempt) fetch(ctx context.Context, step v1alpha1.Step) error {
	order := a.order(v1alpha1.Fetch)
	if a.op.Spec.Upgrade == nil {
		return a.ask(ctx, order, nodesOf(step)...)
	}
	u, err := a.upgrade(ctx)
	if err != nil {
		return err
	}
	var facts operation.Facts
	err = a.until(ctx, "the cluster's settings", stepPatience, func(ctx context.Context) (err error) {
		facts, err = a.facts(ctx)
		return err
	})
	if err != nil {
		return err
	}
	a.update(func() { a.learn(v1alpha1.Learned{Kubelets: u.Kubelets}) })
	controlPlane := slices.ContainsFunc(facts.Nodes, func(n operation.Node) bool { return n.ControlPlane && n.Name == step.Nodes[0].Name })
	order.Bundles, order.Kubelets = u.Bundles, a.learned.Kubelets
	for _, later := range a.op.Status.Steps {
		if later.Action != v1alpha1.Record {
			continue
		}
		next, err := operation.SettingsAt(u, facts.Settings.Applied, later.Version)
		if err != nil {
			return err
		}
		images := manifest.WorkerImages(next)
		if controlPlane {
			images = manifest.Images(next)
		}
		order.Images = append(order.Images, images...)
		for _, n := range facts.Nodes {
			isWanted := func(k v1alpha1.Binary) bool { return k.Version == later.Version && k.Arch == n.Arch }
			if kubeletadmin.IsArch(n.Arch) && !slices.ContainsFunc(order.Kubelets, isWanted) {
				order.Kubelets = append(slices.Clone(order.Kubelets), v1alpha1.Binary{Version: later.Version, Arch: n.Arch})
			}
		}
	}
	order.Images = slices.Compact(slices.Sorted(slices.Values(order.Images)))
	return a.ask(ctx, order, nodesOf(step)...)
}

// upgrade is the Operation's, with the Cluster file that its plan was made for.
func (a *attempt) upgrade(ctx context.Context) (u v1alpha1.Upgrade, err error) {
	err = a.until(ctx, "the Cluster file", stepPatience, func(ctx context.Context) error {
		job, digest, err := a.withConfig(ctx, a.op.Spec.Job)
		if planned := a.op.Status.ConfigDigest; err == nil && planned != "" && digest != planned {
			secret := opclient.ConfigNamespace + "/" + a.op.Spec.Upgrade.ConfigSecret
			return wait.Permanent(hint.Errorf("the Secret %s has changed since the plan was made", secret).
				Fix("abort this Operation, and make another"))
		}
		u = *job.Upgrade
		return err
	})
	return u, err
}

// declare writes down where the cluster is going before anything moves, and returns that with where it was.
func (a *attempt) declare(ctx context.Context, version string) (settings operation.Settings, err error) {
	u, err := a.upgrade(ctx)
	if err != nil {
		return settings, err
	}
	err = a.editSettings(ctx, func(current operation.Settings) (operation.Settings, error) {
		next, err := operation.SettingsAt(u, current.Applied, version)
		settings = current.Begin(next)
		return settings, err
	})
	return settings, err
}

func (a *attempt) editSettings(ctx context.Context, edit func(operation.Settings) (operation.Settings, error)) error {
	return a.until(ctx, "the cluster's settings", stepPatience, func(ctx context.Context) error {
		secret, settings, err := a.settings(ctx)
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

// configure has control-plane nodes take up the next settings, which they read from the Secret themselves.
func (a *attempt) configure(ctx context.Context, step v1alpha1.Step) error {
	if _, err := a.declare(ctx, step.Version); err != nil {
		return err
	}
	order := a.order(step.Action)
	order.Etcd = step.Etcd
	if err := a.ask(ctx, order, nodesOf(step)...); err != nil || step.Action != v1alpha1.Record {
		return err
	}
	return a.editSettings(ctx, func(s operation.Settings) (operation.Settings, error) {
		return operation.Settings{Applied: s.Next()}, nil
	})
}

// roll makes bootlet's changes to one object, and keeps the user's.
func (a *attempt) roll(ctx context.Context, step v1alpha1.Step) error {
	settings, err := a.declare(ctx, step.Version)
	if err != nil {
		return err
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
	found, err := a.edit(ctx, *step.Object, change)
	switch {
	case err != nil || !found:
		return err
	case step.Action == v1alpha1.RollKubelets:
		return a.awaitKubelets(ctx, step.Attempt > 0)
	}
	return a.awaitRollout(ctx, *step.Object, step.Attempt > 0)
}
