package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/config"
	"github.com/bootlet/bootlet/pkg/internal/kubelets"
	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/operation"
	"github.com/bootlet/bootlet/pkg/internal/render"
)

// fetch has the nodes get all that the remaining steps need. The control plane looks the kubelets' checksums up for all.
func (a *attempt) fetch(ctx context.Context, step operation.Step) error {
	order, u := a.order(operation.Fetch), a.op.Spec.Upgrade
	if u == nil {
		return a.ask(ctx, order, nodesOf(step)...)
	}
	var facts operation.Facts
	err := a.until(ctx, "the cluster's settings", stepPatience, func(ctx context.Context) (err error) {
		facts, err = a.facts(ctx)
		return err
	})
	if err != nil {
		return err
	}
	a.update(func() { a.learn(operation.Learned{Kubelets: u.Kubelets}) })
	controlPlane := slices.ContainsFunc(facts.Nodes, func(n operation.Node) bool { return n.ControlPlane && n.Name == step.Nodes[0].Name })
	order.Bundles, order.Kubelets = u.Bundles, a.learned.Kubelets
	for _, later := range a.op.Status.Steps {
		if later.Action != operation.Record {
			continue
		}
		next, err := u.At(facts.Settings.Applied, later.Version)
		if err != nil {
			return err
		}
		images := render.WorkerImages(next)
		if controlPlane {
			images = render.Images(next)
		}
		order.Images = append(order.Images, images...)
		for _, n := range facts.Nodes {
			if kubelets.IsArch(n.Arch) && !slices.ContainsFunc(order.Kubelets, func(k operation.Binary) bool { return k.Version == later.Version && k.Arch == n.Arch }) {
				order.Kubelets = append(slices.Clone(order.Kubelets), operation.Binary{Version: later.Version, Arch: n.Arch})
			}
		}
	}
	order.Images = slices.Compact(slices.Sorted(slices.Values(order.Images)))
	return a.ask(ctx, order, nodesOf(step)...)
}

// declare writes down where the cluster is going before anything moves, and returns that with where it was.
func (a *attempt) declare(ctx context.Context, version string) (settings operation.Settings, err error) {
	err = a.editSettings(ctx, func(current operation.Settings) (operation.Settings, error) {
		next, err := a.op.Spec.Upgrade.At(current.Applied, version)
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
			return refusal{err}
		}
		if err := settings.WriteTo(secret); err != nil {
			return err
		}
		_, err = a.Client.CoreV1().Secrets(names.Namespace).Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
}

// configure has control-plane nodes take up the next settings, which they read from the Secret themselves.
func (a *attempt) configure(ctx context.Context, step operation.Step) error {
	if _, err := a.declare(ctx, step.Version); err != nil {
		return err
	}
	order := a.order(step.Action)
	order.Etcd = step.Etcd
	if err := a.ask(ctx, order, nodesOf(step)...); err != nil || step.Action != operation.Record {
		return err
	}
	return a.editSettings(ctx, func(s operation.Settings) (operation.Settings, error) {
		return operation.Settings{Applied: s.Next()}, nil
	})
}

// roll makes bootlet's changes to one object, and keeps the user's.
func (a *attempt) roll(ctx context.Context, step operation.Step) error {
	settings, err := a.declare(ctx, step.Version)
	if err != nil {
		return err
	}
	found, err := a.edit(ctx, *step.Object, func(live []byte) ([]byte, error) {
		merged, err := settings.Merge(*step.Object, live, settings.Next())
		if err != nil || step.Action != operation.RollKubelets {
			return merged, err
		}
		return a.pinKubelet(merged, settings.Next())
	})
	switch {
	case err != nil || !found:
		return err
	case step.Action == operation.RollKubelets:
		return a.awaitKubelets(ctx, step.Attempt > 0)
	}
	return a.awaitRollout(ctx, *step.Object, step.Attempt > 0)
}

// pinKubelet leaves the version alone in an Operation that changes only settings, and so fetches nothing.
func (a *attempt) pinKubelet(live []byte, next config.Cluster) ([]byte, error) {
	checksums := map[string]string{}
	for _, kubelet := range a.op.Status.Kubelets {
		if kubelet.Version == next.KubernetesVersion {
			checksums[kubelet.Arch] = kubelet.SHA256
		}
	}
	if !slices.ContainsFunc(a.op.Status.Steps, func(s operation.Step) bool { return s.Action == operation.Fetch }) {
		return live, nil
	} else if len(checksums) == 0 {
		return nil, fmt.Errorf("no checksum of kubelet %s is known, since its fetch was skipped\nskip this step too, and run 'bootlet kubelet upgrade %[1]s'", next.KubernetesVersion)
	}
	var set appsv1.DaemonSet
	if err := json.Unmarshal(live, &set); err != nil {
		return nil, err
	}
	kubelets.Pin(&set, render.PauseImage(next), next.KubernetesVersion, checksums)
	return json.Marshal(set)
}

func (a *attempt) awaitKubelets(ctx context.Context, again bool) error {
	if again {
		admin := kubelets.Admin{Client: a.Client, Out: io.Discard, Log: io.Discard}
		if err := a.until(ctx, "the retry", stepPatience, func(ctx context.Context) error { return admin.Retry(ctx, kubelets.Wait{Skip: true}) }); err != nil {
			return err
		}
	}
	// Each node's drain and trial has a deadline of its own, and a pause has none.
	const patience = 365 * 24 * time.Hour
	return a.until(ctx, "the kubelets", patience, func(ctx context.Context) error {
		done, detail, failure, err := kubelets.Followed(ctx, a.Client)
		switch {
		case err != nil || done:
			return err
		case failure != nil:
			return refusal{failure}
		}
		return errors.New(detail)
	})
}
