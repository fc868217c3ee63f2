package preflight

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Report is everything that the checks found.
type Report struct {
	HostInfo HostInfo  `json:"facts"`
	Findings []Finding `json:"findings"`
}

// HostInfo holds the detected properties of a host that the node's settings depend on.
type HostInfo struct {
	// RuntimeSocket is a path.
	RuntimeSocket string `json:"runtimeSocket"`
	// CgroupDriver is "systemd" or "cgroupfs", as the runtime has it.
	CgroupDriver string `json:"cgroupDriver"`
	CgroupV1     bool   `json:"cgroupV1"`
	// ResolvConf is the file that lists resolvers which pods can reach.
	ResolvConf string `json:"resolvConf"`
	// NoUpstream says that ResolvConf lists none, so that CoreDNS has no upstream server.
	NoUpstream bool `json:"noUpstream"`
	// CNIBinDir is where the runtime looks for CNI plugins.
	CNIBinDir string `json:"cniBinDir"`
	// OwnRuntime says that the runtime is bootlet's, or will be. RuntimeMissing says that bootlet must first install or start it.
	OwnRuntime     bool `json:"ownRuntime,omitempty"`
	RuntimeMissing bool `json:"runtimeMissing,omitempty"`
	// IPTablesMissing and KubectlMissing say that bootlet will install those.
	IPTablesMissing bool `json:"iptablesMissing,omitempty"`
	KubectlMissing  bool `json:"kubectlMissing,omitempty"`
	// Memory is in bytes.
	Memory uint64 `json:"memory,omitempty"`
	// Proxy holds the proxy variables as NAME=value. They may hold passwords, and are never printed.
	Proxy []string `json:"-"`
}

// Level says how much a finding matters.
type Level string

// Only a Failure keeps a cluster from starting.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failure Level = "failure"
)

// Finding is one result of a check.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

func (f Finding) String() string {
	if f.Fix == "" {
		return f.Check + ": " + f.Message
	}
	return f.Check + ": " + f.Message + "\n  " + f.Fix
}

// Err returns an error that lists every failure with its fix, or nil if there is none.
func (r Report) Err() error {
	failures := r.findingsAt(Failure)
	if len(failures) == 0 {
		return nil
	}
	return errors.New("this host cannot run the cluster yet\n" + strings.Join(failures, "\n"))
}

// Warnings lists what may cause trouble later, each with its fix.
func (r Report) Warnings() []string { return r.findingsAt(Warning) }

// findingsAt returns the text of each finding of that level.
func (r Report) findingsAt(level Level) []string {
	var texts []string
	for _, finding := range r.Findings {
		if finding.Level == level {
			texts = append(texts, finding.String())
		}
	}
	return texts
}

// WriteText prints one line for each finding, and its fix below it.
func (r Report) WriteText(out io.Writer) error {
	marks := map[Level]string{OK: "✓", Warning: "!", Failure: "✗"}
	var text strings.Builder
	for _, finding := range r.Findings {
		fmt.Fprintf(&text, "%s %-10s %s\n", marks[finding.Level], finding.Check, finding.Message)
		if finding.Fix != "" {
			fmt.Fprintf(&text, "%13s%s\n", "", finding.Fix)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// findings collects the results of one check, without duplicates.
type findings struct {
	check string
	list  []Finding
}

func (f *findings) add(level Level, message, fix string) {
	if finding := (Finding{f.check, level, message, fix}); !slices.Contains(f.list, finding) {
		f.list = append(f.list, finding)
	}
}

func (f *findings) warn(message, fix string) { f.add(Warning, message, fix) }
func (f *findings) fail(message, fix string) { f.add(Failure, message, fix) }

// okIfEmpty adds an OK finding with that message, if the check has found no problem.
func (f *findings) okIfEmpty(message string) {
	if len(f.list) == 0 {
		f.add(OK, message, "")
	}
}
