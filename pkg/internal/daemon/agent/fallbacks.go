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

// tidyFallbacks returns the job that drops a fallback which is purged or out of skew, and the binaries that nothing needs.
func (a *agent) tidyFallbacks() func(context.Context) error {
	var tidied []nodestate.Revision
	return func(ctx context.Context) error {
		bounds := a.api.bounds(ctx)
		a.checkpointing.Lock()
		defer a.checkpointing.Unlock()
		checkpoint, err := a.node.ProvenKubeletsFile().Read()
		if err != nil {
			return err
		}
		view := a.table.Look()
		kept := bounds.Fallbacks(checkpoint.Revisions)
		// The one before the last goes on serving while the last keeps failing: no kubelet is worse than an old one.
		if holder := view.Holder; len(kept) < len(checkpoint.Revisions) && holder != nil && checkpoint.Is(holder.Revision) {
			a.log.Info("dropped a fallback", "reason", bounds.Check(checkpoint.Revisions[1].Version))
			checkpoint.Revisions = kept
			if err := a.node.ProvenKubeletsFile().Write(checkpoint); err != nil {
				return err
			}
			a.trial.Raise()
		}
		// Only a change of checkpoint collects: a pod that keeps failing must not fetch its binary at every start.
		if tidied == nil || reflect.DeepEqual(tidied, checkpoint.Revisions) {
			tidied = checkpoint.Revisions
			return nil
		}
		var needed []string
		for _, runs := range checkpoint.Revisions {
			needed = append(needed, runs.SHA256)
		}
		for _, offer := range slices.Concat(view.Offers, view.Wishes) {
			if offer.SelfHosted() {
				needed = append(needed, offer.Runs.SHA256)
			}
		}
		if adoption := a.settings.Adoption; adoption != nil {
			needed = append(needed, adoption.SHA256)
		}
		if err := store.New(a.node.StateDirs()).Prune(needed); err != nil {
			return err
		}
		tidied = checkpoint.Revisions
		return nil
	}
}

// bounds leaves out what the API does not answer, so that nothing is dropped on unknown.
func (a *api) bounds(ctx context.Context) (bounds rollout.Bounds) {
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
