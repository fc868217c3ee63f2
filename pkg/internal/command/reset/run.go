package reset

import (
	"context"
	"errors"
	"fmt"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// warner takes what is left behind but does not keep a new cluster from starting.
type warner func(warning string)

// Run carries the plan out. It can be killed at any instant, surveyed and run again.
func (p Plan) Run(ctx context.Context, reporter *ui.Reporter) error {
	if err := p.refusal(); err != nil || p.Blank() {
		return err
	}
	if err := p.checkLinks(); err != nil {
		return err
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	steps := []struct {
		name string
		run  func(context.Context, warner) error
	}{
		{"Stop the agent and the kubelet", func(ctx context.Context, _ warner) error { return p.stopUnits(ctx) }},
		{"Remove pods", p.removePods},
		{"Remove the pod network", p.removeNetworking},
		{"Unmount volumes", func(context.Context, warner) error { return p.unmountBelow(nodestate.KubeletRoot, nodestate.RunDir) }},
		{"Remove data", func(ctx context.Context, warn warner) error { return p.remover(warn).clear(ctx, p.dataDirs()...) }},
		{"Remove units and kernel settings", func(ctx context.Context, _ warner) error { return p.uninstall(ctx) }},
		{"Remove keys and bootlet", p.removeIdentity},
	}
	for _, step := range steps {
		err := ctx.Err()
		if err == nil {
			err = reporter.Step(step.name, func(s *ui.Step) error { return step.run(ctx, s.Warn) })
		}
		if err != nil {
			return fmt.Errorf("%w\nthe reset is not finished: run it again", err)
		}
	}
	return nil
}

// lock takes the host's lock, and fails if the plan that was shown no longer fits the host.
func (p Plan) lock(ctx context.Context) (unlock func(), err error) {
	if err := p.stopTrial(ctx); err != nil {
		return nil, err
	}
	if unlock, err = host.LockDespiteTrial(ctx, p.Node, host.ShortLockWait); err != nil {
		return nil, err
	}
	if p.findOwner() != p.owner {
		unlock()
		return nil, errors.New("another bootlet has just changed this host: run the same command again")
	}
	return unlock, nil
}

func (p Plan) removeNetworking(ctx context.Context, warn warner) error {
	if err := p.removeProxyRules(ctx); err != nil {
		warn(fmt.Sprintf("kube-proxy's rules stay until the next boot: %v", err))
	}
	return p.removeNetwork(ctx)
}

// removeIdentity keeps the CA to the end: while it is there, preflight takes the host for used.
// Only the binary outlasts it, so that a killed reset can be run again.
func (p Plan) removeIdentity(ctx context.Context, warn warner) error {
	allButCA := p.remover(func(string) {}) // the second pass meets the same mounts
	allButCA.spare(p.Path(nodestate.CAFile))
	if err := allButCA.clear(ctx, nodestate.PKIDir, nodestate.KubernetesDir); err != nil {
		return err
	}
	return p.remover(warn).clear(ctx, nodestate.PKIDir, nodestate.KubernetesDir, nodestate.InstallDir)
}
