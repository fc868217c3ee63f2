package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	kubeadm = "kubeadm"
	bootlet = "bootlet"

	nodeName    = "bench"
	waitTimeout = 5 * time.Minute

	// podsReady makes one request. `kubectl wait` makes several for each pod, and its rate limit is too low for 100.
	podsReady = `kubectl get pods -A \
		-o jsonpath='{range .items[*]}{.metadata.name} {.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}' |
		awk '$2 != "True" { print; failed = 1 } END { exit failed }'`
)

// cluster is one run of one tool, on nodes of its own.
type cluster struct {
	lab     *lab.Lab
	tool    string
	figures samples
	// node is the first, on which commands run. worker is nil until it has joined.
	node, worker *lab.Node
	created      []string
	client       kubernetes.Interface
}

func (c *cluster) measure(ctx context.Context, s settings, firstRun bool) (err error) {
	defer func() { err = errors.Join(err, c.remove(ctx)) }()
	if c.node, err = c.create(ctx, nodeName); err != nil {
		return err
	}
	if err := c.up(ctx); err != nil {
		return fmt.Errorf("up: %w", err)
	}
	ours := c.tool == bootlet
	idles, rolls, counts := ours && s.has("idle"), ours && s.has("rollout"), ours && firstRun && s.has("traffic")
	// A kubelet pod suffers two failures at most: a third would quarantine it.
	for _, section := range []struct {
		name    string
		applies bool
		measure func(context.Context) error
	}{
		// kubeadm's bare start is the floor for a rollout's fallback too.
		{"kill", s.has("kill") || !ours && s.has("rollout"), c.kill},
		{"hang", ours && s.has("hang"), c.hang},
		{"power", s.has("power"), c.powerCut},
		{"join", s.has("join") || idles || rolls || counts, c.join},
		{"idle", idles, func(ctx context.Context) error { return c.idle(ctx, s.idleWindow) }},
		{"rollout: upgrade", rolls, c.upgrade},
		{"rollout: bad revision", rolls, c.badRevision},
		// This comes last, since its simulated Nodes stay.
		{"traffic", counts, func(ctx context.Context) error { return c.traffic(ctx, s.idleWindow) }},
	} {
		if !section.applies {
			continue
		}
		fmt.Fprintln(os.Stderr, " "+section.name)
		if err := c.settle(ctx); err != nil {
			return fmt.Errorf("before %s: %w", section.name, err)
		}
		if err := section.measure(ctx); err != nil {
			return fmt.Errorf("%s: %w", section.name, err)
		}
	}
	return nil
}

// create boots a preloaded node that holds this program, and returns once it is at rest.
func (c *cluster) create(ctx context.Context, name string) (*lab.Node, error) {
	return c.createWith(ctx, name, lab.Options{Preloaded: true})
}

func (c *cluster) createWith(ctx context.Context, name string, options lab.Options) (*lab.Node, error) {
	if err := c.lab.Delete(ctx, name); err != nil {
		return nil, err
	}
	n, err := c.lab.Create(ctx, name, options)
	if err != nil {
		return nil, err
	}
	c.created = append(c.created, name)
	if err := copyProgram(ctx, n, "/proc/self/exe", insideName); err != nil {
		return nil, err
	}
	_, err = shell(ctx, n, "systemctl is-system-running --wait; sync -f /")
	return n, err
}

func (c *cluster) remove(ctx context.Context) (err error) {
	for _, name := range c.created {
		err = errors.Join(err, c.lab.Delete(context.WithoutCancel(ctx), name))
	}
	return err
}

// settle waits for a whole cluster: every pod Ready, and Service DNS answering.
func (c *cluster) settle(ctx context.Context) error {
	script := podsReady + "\nkubectl exec first -- nslookup kubernetes.default.svc.cluster.local"
	if c.tool == bootlet {
		script = "bootlet status --wait\n" + script
	}
	return await(ctx, c.node, "a healthy cluster", script)
}

func (c *cluster) sh(ctx context.Context, script string) error {
	_, err := shell(ctx, c.node, script)
	return err
}

func shell(ctx context.Context, n *lab.Node, script string) (string, error) {
	out, err := n.Output(ctx, nil, "bash", "-e", "-o", "pipefail", "-c", script)
	return strings.TrimSpace(out), err
}

// await runs a script in a node until it succeeds.
func await(ctx context.Context, n *lab.Node, what, script string) error {
	return lab.PollEvery(ctx, what, waitTimeout, time.Second, func(ctx context.Context) error {
		_, err := shell(ctx, n, script)
		return err
	})
}

func (c *cluster) record(name figure, value float64) { c.figures.record(c.tool, name, value) }
