// Package adopt puts the kubelet of a kubeadm node under bootlet, and gives it back.
// Either may be killed at any instant, and be followed by either.
package adopt

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/await"
	"github.com/bootlet/bootlet/pkg/internal/host"
	"github.com/bootlet/bootlet/pkg/internal/progress"
)

const (
	poll = 100 * time.Millisecond
	// kubeletStartTimeout is how long the host's kubelet may take to answer before adopt refuses it.
	kubeletStartTimeout = 15 * time.Second
	apiTimeout          = 10 * time.Second
)

// Options are the command line's. Only Adopt reads the last three.
type Options struct {
	// Timeout bounds each wait.
	Timeout  time.Duration
	DryRun   bool
	Progress io.Writer
	Verbose  bool

	// Admin is called only where the cluster has no DaemonSet that the node can see.
	Admin func() (*rest.Config, error)
	// ReleaseURL, if empty, stays as it is.
	ReleaseURL string
	Refresh    bool
}

// Result is what was done, or in a dry run would be. Scripts read it, so its fields only grow.
type Result struct {
	Changed bool   `json:"changed"`
	DryRun  bool   `json:"dryRun"`
	Node    string `json:"node,omitempty"`
	// Version is that of the kubelet which the node is left with.
	Version  string   `json:"version,omitempty"`
	Steps    []string `json:"steps"`
	Warnings []string `json:"warnings"`
	Message  string   `json:"message,omitempty"`
}

// WriteText leaves out the warnings, which were shown as they arose.
func (r Result) WriteText(out io.Writer) error {
	text := r.Message
	if r.DryRun && r.Changed {
		text = fmt.Sprintf("Nothing was changed. For node %s and kubelet %s, the steps would be:\n  %s", r.Node, r.Version, strings.Join(r.Steps, "\n  "))
	}
	_, err := fmt.Fprintf(out, "\n%s\n", text)
	return err
}

// run is one attempt at either command.
type run struct {
	Options
	result   Result
	reporter *progress.Reporter
	current  *progress.Step
}

func newRun(options Options) *run {
	reporter := progress.New(options.Progress).Verbose(options.Verbose)
	return &run{Options: options, reporter: reporter, result: Result{DryRun: options.DryRun, Steps: []string{}, Warnings: []string{}}}
}

// step changes the node or the cluster.
type step struct {
	name   string
	needed bool
	do     func(context.Context) error
}

func (r *run) show(ctx context.Context, name string, do func(context.Context) error) error {
	return r.reporter.Step(name, func(shown *progress.Step) error {
		r.current = shown
		return do(ctx)
	})
}

func (r *run) perform(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		if !s.needed {
			continue
		}
		r.result.Changed, r.result.Steps = true, append(r.result.Steps, s.name)
		if r.DryRun {
			continue
		}
		if err := r.show(ctx, s.name, s.do); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) warn(warnings ...string) {
	for _, warning := range warnings {
		r.result.Warnings = append(r.result.Warnings, warning)
		r.current.Warn(warning)
	}
}

// await waits for at most limit, or for less if the user's timeout says so. check may end the wait with giveUp.
func (r *run) await(ctx context.Context, what string, limit time.Duration, check func(ctx context.Context, giveUp func(error)) error) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	ctx, cancel := context.WithTimeout(ctx, min(limit, r.Timeout))
	defer cancel()
	return await.Until(ctx, what, poll, r.current.Note, func(ctx context.Context) error { return check(ctx, giveUp) })
}

// lock waits for any other command that changes the host.
func (r *run) lock(ctx context.Context) (unlock func(), err error) {
	return host.Lock(ctx, "/", r.Timeout)
}
