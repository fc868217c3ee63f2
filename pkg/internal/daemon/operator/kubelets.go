package operator

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/feature/kubeletadmin"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// setDrainRule stores the Operation's drain rule for the pod template that change will give the DaemonSet, before
// any node receives that template. A retry keeps what 'kubelet retry' has allowed since.
func (a *stepAttempt) setDrainRule(ctx context.Context, object v1alpha1.Object, isRetry bool, change func([]byte) ([]byte, error)) error {
	return a.until(ctx, "ConfigMap "+names.RolloutConfigMap, stepTimeout, func(ctx context.Context) error {
		live, err := a.Operations.ReadObject(ctx, object)
		if err != nil {
			return kube.IgnoreNotFound(err) // the edit that follows says what is missing
		}
		var set appsv1.DaemonSet
		if live, err = change(live); err == nil {
			err = json.Unmarshal(live, &set)
		}
		if err != nil {
			return wait.Permanent(err)
		}
		rules := map[string]drain.Rule{rollout.TemplateKey(&set): a.op.Spec.DrainRule()}
		if isRetry {
			return a.admin().AddDrainOverrides(ctx, rules)
		}
		return a.admin().SetDrainOverrides(ctx, rules)
	})
}

func (a *stepAttempt) admin() kubeletadmin.Admin {
	return kubeletadmin.Admin{Client: a.Client, Out: io.Discard, Log: io.Discard}
}

// kubeletVersion returns the kubelets' version under the next settings. A rollback returns to the one that they had.
func (a *stepAttempt) kubeletVersion(next config.Cluster) string {
	if before := a.op.Status.Kubelets; a.op.Spec.Rollback != nil && len(before) > 0 {
		return before[0].Version
	}
	return next.KubernetesVersion
}

// pinKubelet sets the next version and its checksums in the kubelet DaemonSet live. It leaves the version alone
// in an Operation that changes only settings, and so fetches nothing.
func (a *stepAttempt) pinKubelet(live []byte, next config.Cluster) ([]byte, error) {
	version, checksums := a.kubeletVersion(next), map[string]string{}
	for _, kubelet := range a.op.Status.Kubelets {
		if kubelet.Version == version {
			checksums[kubelet.Arch] = kubelet.SHA256
		}
	}
	if !slices.ContainsFunc(a.op.Status.Steps, func(s v1alpha1.Step) bool { return s.Action == v1alpha1.Fetch }) {
		return live, nil
	} else if len(checksums) == 0 {
		return nil, hint.Errorf("no checksum of kubelet %s is known, since its fetch was skipped", version).
			Fix("skip this step too, and run 'bootlet kubelet upgrade %s'", version)
	}
	var set appsv1.DaemonSet
	if err := json.Unmarshal(live, &set); err != nil {
		return nil, err
	}
	rollout.PinVersion(&set, manifest.PauseImage(next), version, checksums)
	return json.Marshal(set)
}

// waitForKubelets waits until the kubelet's rollout has finished or failed. A retry first lets the failed nodes try again.
func (a *stepAttempt) waitForKubelets(ctx context.Context, isRetry bool) error {
	if isRetry {
		retry := func(ctx context.Context) error { return a.admin().Retry(ctx, kubeletadmin.Wait{Skip: true}) }
		if err := a.until(ctx, "the retry", stepTimeout, retry); err != nil {
			return err
		}
	}
	// Each node's drain and trial has a deadline of its own, and a pause has none.
	const timeout = 365 * 24 * time.Hour
	return a.until(ctx, "the kubelets", timeout, func(ctx context.Context) error {
		done, detail, failure, err := kubeletadmin.RolloutProgress(ctx, a.Client)
		switch {
		case err != nil || done:
			return err
		case failure != nil:
			return wait.Permanent(failure)
		}
		return errors.New(detail)
	})
}
