// Package exemption keeps the user's admission webhooks and policies from stopping bootlet's own pods.
// A hook (a webhook or a policy) that refuses them gets a match condition that excludes them, until it would admit them again.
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
	// asController impersonates the DaemonSet controller, because a hook's decision may depend on who sends the request.
	asController kubernetes.Interface
}

// NewClient returns a Client that uses an administrator's credentials.
func NewClient(admin *rest.Config) (Client, error) {
	admin = rest.CopyConfig(admin)
	admin.WarningHandler = rest.NoWarnings{}
	core, coreErr := kubernetes.NewForConfig(admin)
	objects, objectsErr := dynamic.NewForConfig(admin)
	admin.Impersonate = rest.ImpersonationConfig{UserName: daemonSetController}
	asController, err := kubernetes.NewForConfig(admin)
	return Client{core: core, objects: objects, asController: asController}, errors.Join(coreErr, objectsErr, err)
}

// Add exempts bootlet's pods from each hook that refuses a missing pod of one of bootlet's DaemonSets, and returns those hooks.
// The API server reports one refusal at a time, so a later call finds the next hook.
func (c Client) Add(ctx context.Context, cluster config.Cluster) (added []Hook, err error) {
	live, err := c.listDaemonSets(ctx)
	if err != nil || len(slices.DeleteFunc(slices.Clone(live), hasAllPods)) == 0 {
		return nil, err
	}
	hooks, err := c.listHooks(ctx)
	if err != nil || len(hooks) == 0 {
		return nil, err
	}
	rendered, err := manifest.DaemonSets(cluster)
	if err != nil {
		return nil, err
	}
	exempt := scope{daemonSets: exemptNames(live, rendered)}
	refusals := concurrently(slices.DeleteFunc(ownDaemonSets(live, rendered), hasAllPods), func(set appsv1.DaemonSet) dryRunErrors {
		return c.dryRunBoth(ctx, set, rendered, "")
	})
	for _, hook := range hooks {
		if !slices.ContainsFunc(refusals, func(r dryRunErrors) bool { return r.refusedBy(hook) }) {
			continue
		}
		if err := c.addExemption(ctx, hook, exempt); err != nil {
			return added, err
		}
		added = append(added, hook)
	}
	return added, nil
}

// RemoveUnneeded removes the exemption from each hook that would admit bootlet's pods, and returns those hooks.
// A hook that does not respond keeps its exemption.
func (c Client) RemoveUnneeded(ctx context.Context, cluster config.Cluster) (removed []Hook, err error) {
	hooks, err := c.ListExempting(ctx)
	if err != nil || len(hooks) == 0 {
		return nil, err
	}
	live, liveErr := c.listDaemonSets(ctx)
	rendered, err := manifest.DaemonSets(cluster)
	if err := errors.Join(liveErr, err); err != nil {
		return nil, err
	}
	own := ownDaemonSets(live, rendered)
	var mu sync.Mutex
	// Each hook is edited as soon as its own dry runs end, so that an unresponsive hook does not use up the others' time.
	errs := concurrently(hooks, func(hook Hook) error {
		mayRefuse := func(set appsv1.DaemonSet) bool {
			return c.dryRunBoth(ctx, set, rendered, hook.id()).maybeRefusedBy(hook)
		}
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

// ListExempting lists the hooks that currently exempt bootlet's pods.
func (c Client) ListExempting(ctx context.Context) ([]Hook, error) {
	hooks, err := c.listHooks(ctx)
	return slices.DeleteFunc(hooks, func(hook Hook) bool { return !hook.hasCondition(OwnPodsCondition) }), err
}

// addExemption adds the match condition for a scope to hook, or updates it.
func (c Client) addExemption(ctx context.Context, hook Hook, exempt scope) error {
	match, err := exempt.condition(hook)
	if err != nil || slices.Contains(hook.spec.MatchConditions, match) {
		return err
	}
	return c.editConditions(ctx, hook, match.Name, match)
}

// concurrently calls do for all items at once, and returns the results in order. An unreachable webhook takes up to 30 s to fail.
func concurrently[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { results[i] = do(item) })
	}
	running.Wait()
	return results
}

// BeginRecovery exempts bootlet's pods, RecoveryUser and the recovering node from every hook that might match them.
// It does no dry run first, because webhook servers may be down until the control plane is back.
func (c Client) BeginRecovery(ctx context.Context, cluster config.Cluster) error {
	hooks, err := c.listHooks(ctx)
	if err != nil || len(hooks) == 0 {
		return err
	}
	live, liveErr := c.listDaemonSets(ctx)
	rendered, err := manifest.DaemonSets(cluster)
	if err := errors.Join(liveErr, err); err != nil {
		return err
	}
	own := exemptNames(live, rendered)
	for _, hook := range hooks {
		if hook.matchesBuiltIn() {
			err = errors.Join(err, c.addExemption(ctx, hook, scope{daemonSets: own}), c.addExemption(ctx, hook, scope{own, cluster.Node.Name}))
		}
	}
	return err
}

// EndRecovery removes the exemptions of RecoveryUser and the node. That of bootlet's pods stays until RemoveUnneeded removes it.
func (c Client) EndRecovery(ctx context.Context) error {
	hooks, err := c.listHooks(ctx)
	for _, hook := range hooks {
		if hook.hasCondition(recoveryCondition) {
			err = errors.Join(err, c.editConditions(ctx, hook, recoveryCondition))
		}
	}
	return err
}
