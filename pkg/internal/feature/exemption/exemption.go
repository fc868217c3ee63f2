// Package exemption keeps the user's admission webhooks and policies from stopping bootlet's own pods.
// It gives a hook that refuses them a match condition which leaves those pods out, and takes it away once the hook admits them.
package exemption

import (
	"context"
	"errors"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
)

// Client reads and changes a cluster's hooks.
type Client struct {
	core    kubernetes.Interface
	objects dynamic.Interface
	// asController impersonates the DaemonSet controller, since a hook's answer may depend on who asks.
	asController kubernetes.Interface
}

// NewClient takes an administrator's credential.
func NewClient(admin *rest.Config) (Client, error) {
	admin = rest.CopyConfig(admin)
	admin.WarningHandler = rest.NoWarnings{}
	core, coreErr := kubernetes.NewForConfig(admin)
	objects, objectsErr := dynamic.NewForConfig(admin)
	admin.Impersonate = rest.ImpersonationConfig{UserName: daemonSetController}
	asController, err := kubernetes.NewForConfig(admin)
	return Client{core: core, objects: objects, asController: asController}, errors.Join(coreErr, objectsErr, err)
}

// Add exempts bootlet's pods from each hook that refuses one which a DaemonSet lacks, and returns those hooks.
// The API server names one refusal at a time, so a later call finds the next.
func (c Client) Add(ctx context.Context, cluster config.Cluster) (added []Hook, err error) {
	live, err := c.daemonSets(ctx)
	if err != nil || len(slices.DeleteFunc(slices.Clone(live), hasAllPods)) == 0 {
		return nil, err
	}
	hooks, err := c.hooks(ctx)
	if err != nil || len(hooks) == 0 {
		return nil, err
	}
	rendered, err := manifest.DaemonSets(cluster)
	if err != nil {
		return nil, err
	}
	exempt := scope{daemonSets: exemptNames(live, rendered)}
	refusals := concurrently(slices.DeleteFunc(ownSets(live, rendered), hasAllPods), func(set appsv1.DaemonSet) refusal {
		return c.refusalOf(ctx, set, rendered, "")
	})
	for _, hook := range hooks {
		if !slices.ContainsFunc(refusals, func(r refusal) bool { return r.isBy(hook) }) {
			continue
		}
		if err := c.exempt(ctx, hook, exempt); err != nil {
			return added, err
		}
		added = append(added, hook)
	}
	return added, nil
}

// RemoveUnneeded takes the exemption from each hook that admits bootlet's pods, and returns those hooks.
// One that gives no answer keeps it.
func (c Client) RemoveUnneeded(ctx context.Context, cluster config.Cluster) (removed []Hook, err error) {
	hooks, err := c.Exempting(ctx)
	if err != nil || len(hooks) == 0 {
		return nil, err
	}
	live, liveErr := c.daemonSets(ctx)
	rendered, err := manifest.DaemonSets(cluster)
	if err := errors.Join(liveErr, err); err != nil {
		return nil, err
	}
	own := ownSets(live, rendered)
	var mu sync.Mutex
	// Each hook is done as soon as it has answered, so that a silent one uses up no other's time.
	errs := concurrently(hooks, func(hook Hook) error {
		mayRefuse := func(set appsv1.DaemonSet) bool { return c.refusalOf(ctx, set, rendered, hook.id()).mayBeBy(hook) }
		if slices.ContainsFunc(own, mayRefuse) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		if err := c.editConditions(ctx, hook, OwnPodsCondition); err != nil {
			return err
		}
		removed = append(removed, hook)
		return nil
	})
	return removed, errors.Join(errs...)
}

// Exempting lists the hooks that leave out bootlet's pods at present.
func (c Client) Exempting(ctx context.Context) ([]Hook, error) {
	hooks, err := c.hooks(ctx)
	return slices.DeleteFunc(hooks, func(hook Hook) bool { return !hook.has(OwnPodsCondition) }), err
}

func (c Client) exempt(ctx context.Context, hook Hook, exempt scope) error {
	match, err := exempt.condition(hook)
	if err != nil || slices.Contains(hook.spec.MatchConditions, match) {
		return err
	}
	return c.editConditions(ctx, hook, match.Name, match)
}

// concurrently returns do's result for each item. A webhook that is out of reach takes up to 30 s to fail.
func concurrently[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { results[i] = do(item) })
	}
	running.Wait()
	return results
}
