package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	kubeadm = "kubeadm"
	bootlet = "bootlet"

	nodeName = "bench"
	patience = 5 * time.Minute
)

// cluster is one run of one tool, on a node of its own.
type cluster struct {
	lab     *lab.Lab
	tool    string
	figures samples
	node    *lab.Node
	client  kubernetes.Interface
}

func (c *cluster) measure(ctx context.Context, s settings, firstRun bool) (err error) {
	if err := c.lab.Delete(ctx, nodeName); err != nil {
		return err
	}
	if c.node, err = c.lab.Create(ctx, nodeName, lab.Options{Preloaded: true}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.lab.Delete(context.WithoutCancel(ctx), nodeName)) }()
	if err := c.installSelf(ctx); err != nil {
		return err
	}
	if err := c.up(ctx); err != nil {
		return fmt.Errorf("up: %w", err)
	}
	// A cluster suffers two kubelet failures at most: a third would quarantine the pod.
	for _, section := range []struct {
		name    string
		applies bool
		measure func(context.Context) error
	}{
		{"idle", c.tool == bootlet && firstRun, func(ctx context.Context) error { return c.idle(ctx, s.idleWindow) }},
		{"probe", true, c.probeGap},
		{"kill", true, c.kill},
		{"hang", c.tool == bootlet, c.hang},
		{"power", true, c.powerCut},
	} {
		if !section.applies || !slices.Contains(s.sections, section.name) {
			continue
		}
		if err := c.settle(ctx); err != nil {
			return fmt.Errorf("before %s: %w", section.name, err)
		}
		if err := section.measure(ctx); err != nil {
			return fmt.Errorf("%s: %w", section.name, err)
		}
	}
	return nil
}

// settle waits for a whole cluster: every pod Ready, and Service DNS answering.
func (c *cluster) settle(ctx context.Context) error {
	script := `kubectl wait --for=condition=Ready pods --all -A --timeout=10s
kubectl exec first -- nslookup kubernetes.default.svc.cluster.local`
	if c.tool == bootlet {
		script = "bootlet status --wait\n" + script
	}
	return lab.PollEvery(ctx, "a healthy cluster", patience, time.Second, func(ctx context.Context) error {
		return c.sh(ctx, script)
	})
}

func (c *cluster) sh(ctx context.Context, script string) error {
	_, err := c.node.Output(ctx, nil, "bash", "-e", "-o", "pipefail", "-c", script)
	return err
}

func (c *cluster) record(name figure, value float64) {
	fmt.Fprintf(os.Stderr, "  %s: %.2f\n", name, value)
	key := series{c.tool, name}
	c.figures[key] = append(c.figures[key], value)
}
