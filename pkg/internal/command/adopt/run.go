// Package adopt puts the kubelet of a kubeadm node under bootlet (adopt), and returns it to plain systemd (eject).
// Each command may be killed at any instant, and be followed by either command.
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
	poll = 100 * time.Millisecond
	// kubeletStartTimeout is how long the host's kubelet may take to answer before adopt refuses it.
	kubeletStartTimeout = 15 * time.Second
	apiTimeout          = 10 * time.Second
)

// Options are the command line's settings. Only Adopt reads the last three.
type Options struct {
	// Timeout bounds each wait.
	Timeout  time.Duration
	DryRun   bool
	Progress io.Writer
	Verbose  bool

	// Admin returns an administrator's config. It is called only if the node can see no kubelet DaemonSet.
	Admin func() (*rest.Config, error)
	// ReleaseURL replaces the node's, unless it is empty.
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

// WriteText prints the outcome, or the steps of a dry run. It leaves out the warnings, which were shown as they arose.
func (r Result) WriteText(out io.Writer) error {
	text := r.Message
	if r.DryRun && r.Changed {
		text = fmt.Sprintf("Nothing was changed. For node %s and kubelet %s, the steps would be:\n  %s",
			r.Node, r.Version, strings.Join(r.Steps, "\n  "))
	}
	_, err := fmt.Fprintf(out, "\n%s\n", text)
	return err
}

// nodeCommand is the state that adopt and eject share: the options, the result, and access to the node.
type nodeCommand struct {
	Options
	result   Result
	reporter *ui.Reporter
	// step is the step that is running.
	step *ui.Step

	node     nodestate.Node
	settings nodestate.Settings
	runtime  *cri.Client
	unit     unit
	nodeAPI  nodeClient
}

func newNodeCommand(node nodestate.Node, options Options) *nodeCommand {
	return &nodeCommand{
		Options: options, node: node, reporter: ui.NewReporter(options.Progress).Verbose(options.Verbose),
		result: Result{DryRun: options.DryRun, Steps: []string{}, Warnings: []string{}},
	}
}

func (c *nodeCommand) warn(warning string) {
	c.result.Warnings = append(c.result.Warnings, warning)
	c.step.Warn(warning)
}

// waitFor polls check for at most limit, or for the user's timeout if that is shorter.
func (c *nodeCommand) waitFor(ctx context.Context, what string, limit time.Duration, check func(context.Context) error) error {
	return wait.Options{Interval: poll, Timeout: min(limit, c.Timeout), OnRetry: c.step.SetWaitReason}.Until(ctx, what, check)
}

// task returns a ui.Task that makes its step the current one while it runs.
func (c *nodeCommand) task(needed bool, name string, do func(context.Context) error) ui.Task {
	return ui.If(needed, name, func(ctx context.Context, step *ui.Step) error {
		c.step = step
		return do(ctx)
	})
}

// changingTask returns a task that changes the node or the cluster, and adds its name to the result when it starts.
// In a dry run, the name is added at once and the task never runs.
func (c *nodeCommand) changingTask(needed bool, name string, do func(context.Context) error) ui.Task {
	addToResult := func() {
		c.result.Changed = true
		c.result.Steps = append(c.result.Steps, name)
	}
	if needed && c.DryRun {
		addToResult()
	}
	return c.task(needed && !c.DryRun, name, func(ctx context.Context) error {
		addToResult()
		return do(ctx)
	})
}
