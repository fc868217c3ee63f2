package agent

import (
	"context"
	"reflect"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// pruneFallbacksJob returns the job that drops a fallback kubelet that is purged or outside the version skew,
// and deletes unused binaries from the store.
func (a *agent) pruneFallbacksJob() func(context.Context) error {
	var pruned []nodestate.Revision
	return func(ctx context.Context) error {
		bounds := a.api.fallbackBounds(ctx)
		a.provenKubeletsLock.Lock()
		defer a.provenKubeletsLock.Unlock()
		checkpoint, err := a.node.ProvenKubeletsFile().Read()
		if err != nil {
			return err
		}
		view := a.seatDir.Read()
		kept := bounds.Fallbacks(checkpoint.Revisions)
		// The older fallback is dropped only while the newer one holds the seat: an old kubelet is better than none.
		if holder := view.Holder; len(kept) < len(checkpoint.Revisions) && holder != nil && checkpoint.IsLast(holder.Revision) {
			a.log.Info("dropped a fallback", "reason", bounds.Check(checkpoint.Revisions[1].Version))
			checkpoint.Revisions = kept
			if err := a.node.ProvenKubeletsFile().Write(checkpoint); err != nil {
				return err
			}
			a.trialDue.Raise()
		}
		// Binaries are deleted only when the proven kubelets change, so that a failing pod does not download its own at every start.
		if pruned == nil || reflect.DeepEqual(pruned, checkpoint.Revisions) {
			pruned = checkpoint.Revisions
			return nil
		}
		var needed []string
		for _, runs := range checkpoint.Revisions {
			needed = append(needed, runs.SHA256)
		}
		for _, candidate := range slices.Concat(view.Candidates, view.Desired) {
			if candidate.SelfHosted() {
				needed = append(needed, candidate.Runs.SHA256)
			}
		}
		if adoption := a.settings.Adoption; adoption != nil {
			needed = append(needed, adoption.SHA256)
		}
		if err := store.New(a.node.StateDirs()).Prune(needed); err != nil {
			return err
		}
		pruned = checkpoint.Revisions
		return nil
	}
}

// fallbackBounds returns the limits on the versions of fallback kubelets. It omits what the API does not answer,
// so that an outage drops no fallback.
func (a *apiClient) fallbackBounds(ctx context.Context) (bounds rollout.VersionBounds) {
	c := a.connection.Load()
	if c.client == nil {
		return bounds
	}
	settings, _ := c.rollouts.One()
	bounds.Purged = rollout.ParseSettings(settings).Purged
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if version, err := kube.ServerVersion(ctx, c.client); err == nil {
		bounds.APIServers = []string{version}
	}
	return bounds
}
