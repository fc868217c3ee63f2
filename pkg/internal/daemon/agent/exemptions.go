package agent

import (
	"context"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/feature/exemption"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// addExemptionsEvery is short, since the DaemonSet controller waits twice as long after each refusal.
	addExemptionsEvery = 10 * time.Second
	// exemptionsTimeout outlasts two calls of the slowest webhook that Kubernetes allows.
	exemptionsTimeout = 90 * time.Second
)

type exemptionChange func(exemption.Client, context.Context, config.Cluster) ([]exemption.Hook, error)

// keepExemptions keeps the user's admission webhooks and policies from stopping bootlet's own pods.
// It is the job of a control-plane node's agent, because the controller's pod may be the one that is refused.
func (a *agent) keepExemptions(ctx context.Context) {
	if a.settings.Adopted() {
		return
	}
	var jobs sync.WaitGroup
	jobs.Go(func() {
		a.changeExemptions(ctx, addExemptionsEvery, exemption.Client.Add, "exempted bootlet's pods from what refuses them")
	})
	a.changeExemptions(ctx, recheckEvery, exemption.Client.RemoveUnneeded, "removed an exemption that bootlet's pods do not need")
	jobs.Wait()
}

// changeExemptions makes a change at each period until ctx ends, and logs message for each hook that it has changed.
func (a *agent) changeExemptions(ctx context.Context, period time.Duration, change exemptionChange, message string) {
	wait.NewTrigger().Loop(ctx, func(ctx context.Context) time.Duration {
		cluster, err := a.node.Cluster()
		if err != nil {
			return period // this is no control-plane node, or not yet
		}
		attempt, cancel := context.WithTimeout(ctx, exemptionsTimeout)
		defer cancel()
		var changed []exemption.Hook
		client, err := a.newExemptionClient()
		if err == nil {
			changed, err = change(client, attempt, cluster)
		}
		for _, hook := range changed {
			a.log.Info(message, "hook", hook.String())
		}
		if err != nil && ctx.Err() == nil {
			a.log.Warn("could not check that bootlet's pods are admitted", "error", err)
		}
		return period
	})
}

// newExemptionClient reads the credential anew, since it is renewed.
func (a *agent) newExemptionClient() (exemption.Client, error) {
	admin, err := kube.AdminConfig(a.node, kube.ViaProxy)
	if err != nil {
		return exemption.Client{}, err
	}
	return exemption.NewClient(admin)
}
