package install

import (
	"io"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Result is what `up`, `start` and `join` print with -o json. Scripts read it, so fields may only be added.
type Result struct {
	Cluster           string   `json:"cluster"`
	KubernetesVersion string   `json:"kubernetesVersion"`
	Node              string   `json:"node"`
	Addresses         []string `json:"addresses"`
	ControlPlane      bool     `json:"controlPlane"`
	// Server and Kubeconfig say how to use the cluster from a control-plane node.
	Server     string `json:"server,omitempty"`
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// Changed is false if the host was set up already. With DryRun, it says what a real run would do.
	Changed bool     `json:"changed"`
	DryRun  bool     `json:"dryRun,omitempty"`
	Steps   []string `json:"steps"`
	// HostChanges are what is installed on the host and opened in its firewall.
	HostChanges []string `json:"hostChanges,omitempty"`
	Warnings    []string `json:"warnings,omitempty"`

	// Summary is the text for people.
	Summary string `json:"-"`
}

// NewResult returns the Result of running those steps on this host.
func (h Host) NewResult(steps []ui.Task, controlPlane, changed bool) Result {
	r := Result{
		Cluster: h.Cluster.Name, KubernetesVersion: h.Cluster.KubernetesVersion, Node: h.Settings.Name, Addresses: h.Settings.Addresses,
		ControlPlane: controlPlane, Changed: changed, Steps: ui.Names(steps),
	}
	if controlPlane {
		r.Server, r.Kubeconfig = h.Cluster.ClientURL(), nodestate.AdminKubeconfig
	}
	if changed {
		r.HostChanges = h.HostChanges()
	}
	return r
}

// WriteText prints the summary and, for a dry run, the plan.
func (r Result) WriteText(out io.Writer) error {
	text := "\n" + r.Summary + "\n"
	if r.DryRun {
		text += ui.Indented(r.Steps) + HostChangesText(r.HostChanges)
	}
	_, err := io.WriteString(out, text)
	return err
}

// HostChangesText formats Host.HostChanges for a plan.
func HostChangesText(changes []string) string {
	if len(changes) == 0 {
		return ""
	}
	return "On the way, bootlet will:\n" + ui.Indented(changes)
}
