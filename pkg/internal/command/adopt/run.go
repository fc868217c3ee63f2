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

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	poll       = 100 * time.Millisecond
	apiTimeout = 10 * time.Second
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
	reporter *ui.Reporter
	// current is the step that is running.
	current *ui.Step

	node     nodestate.Node
	settings nodestate.Settings
	runtime  *cri.Client
	unit     unit
	member   member
}

func newRun(node nodestate.Node, options Options) *run {
	return &run{
		Options: options, node: node, reporter: ui.NewReporter(options.Progress).Verbose(options.Verbose),
		result: Result{DryRun: options.DryRun, Steps: []string{}, Warnings: []string{}},
	}
}

func (r *run) warn(warning string) {
	r.result.Warnings = append(r.result.Warnings, warning)
	r.current.Warn(warning)
}

// await polls check for at most limit, or for the user's timeout if that is shorter.
func (r *run) await(ctx context.Context, what string, limit time.Duration, check func(context.Context) error) error {
	return wait.Options{Interval: poll, Timeout: min(limit, r.Timeout), Note: r.current.Note}.Until(ctx, what, check)
}

// task returns a ui.Task that makes its step the current one while it runs.
func (r *run) task(needed bool, name string, do func(context.Context) error) ui.Task {
	return ui.If(needed, name, func(ctx context.Context, step *ui.Step) error {
		r.current = step
		return do(ctx)
	})
}

// changingTask returns a task that changes the node or the cluster, and adds its name to the result when it starts.
// In a dry run, the name is added at once and the task never runs.
func (r *run) changingTask(needed bool, name string, do func(context.Context) error) ui.Task {
	addToResult := func() {
		r.result.Changed = true
		r.result.Steps = append(r.result.Steps, name)
	}
	if needed && r.DryRun {
		addToResult()
	}
	return r.task(needed && !r.DryRun, name, func(ctx context.Context) error {
		addToResult()
		return do(ctx)
	})
}
