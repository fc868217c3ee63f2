package agent

import (
	"context"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/feature/exemption"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// addExemptionsEvery is short, since the DaemonSet controller doubles its backoff each time that a pod is refused.
	addExemptionsEvery = 10 * time.Second
	// exemptionsTimeout outlasts two calls of the slowest webhook that Kubernetes allows.
	exemptionsTimeout = 90 * time.Second
)

type exemptionChange func(exemption.Client, context.Context, config.Cluster) ([]exemption.Hook, error)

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

// newExemptionClient returns a client with the admin credential. The credential is read at each call, since it is renewed.
func (a *agent) newExemptionClient() (exemption.Client, error) {
	admin, err := kube.AdminConfig(a.node, kube.ViaProxy)
	if err != nil {
		return exemption.Client{}, err
	}
	return exemption.NewClient(admin)
}
